"""A reader for each layout. It returns None for a folder that is not in its layout."""

from collections.abc import Callable

from mmwsod.records.layouts import class_folders, coco, levir, nwpu, table, voc, yolo
from mmwsod.records.layouts.folder import Folder
from mmwsod.records.record import Record

# In the order they are tried: from the surest sign of a layout to the weakest.
LAYOUTS: dict[str, Callable[[Folder], list[Record] | None]] = {
    "label table": table.read_named,
    "PASCAL VOC or DIOR": voc.read,
    "NWPU VHR-10": nwpu.read,
    "LEVIR": levir.read,
    "COCO": coco.read,
    "YOLO": yolo.read,
    "table": table.read_only_one,
    "class folders": class_folders.read,
}

__all__ = ["LAYOUTS", "Folder"]
