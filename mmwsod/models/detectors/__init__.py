from mmwsod.models.detectors.detector import WSODDetector

__all__ = ["WSODDetector"]
