from mmwsod.proposals.from_file import ProposalFile
from mmwsod.proposals.sam import SAM2
from mmwsod.proposals.selective_search import SelectiveSearch
from mmwsod.proposals.source import ProposalGenerator, ProposalSource

__all__ = ["SAM2", "ProposalFile", "ProposalGenerator", "ProposalSource", "SelectiveSearch"]
