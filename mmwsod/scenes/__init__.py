from mmwsod.scenes.georeference import Georeference
from mmwsod.scenes.merging import merge
from mmwsod.scenes.scanning import scan
from mmwsod.scenes.scene import ArrayScene, RasterScene, Scene, open_scene
from mmwsod.scenes.windows import Window, window_grid

__all__ = [
    "ArrayScene",
    "Georeference",
    "RasterScene",
    "Scene",
    "Window",
    "merge",
    "open_scene",
    "scan",
    "window_grid",
]
