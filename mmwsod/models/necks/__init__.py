from mmwsod.models.necks.pca import PCANeck

__all__ = ["PCANeck"]
