from mmwsod.proposals.from_file import ProposalFile
from mmwsod.proposals.selective_search import SelectiveSearch
from mmwsod.proposals.source import ProposalGenerator, ProposalSource

__all__ = ["ProposalFile", "ProposalGenerator", "ProposalSource", "SelectiveSearch"]
