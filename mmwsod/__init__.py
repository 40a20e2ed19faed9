"""Object detectors for aerial and satellite pictures, trained from image-level tags."""

from mmwsod import mmcv_stand_in

__version__ = "0.1.0"

mmcv_stand_in.install_if_needed()
