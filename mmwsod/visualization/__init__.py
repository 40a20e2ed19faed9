from mmwsod.visualization.drawing import save_drawn

__all__ = ["save_drawn"]
