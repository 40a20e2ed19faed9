from mmwsod.proposals.sam.generator import SAM2

__all__ = ["SAM2"]
