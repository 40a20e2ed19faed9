from mmwsod.proposals.selective_search.search import SelectiveSearch

__all__ = ["SelectiveSearch"]
