from mmwsod.visualization.drawing import save_drawn, thumbnail

__all__ = ["save_drawn", "thumbnail"]
