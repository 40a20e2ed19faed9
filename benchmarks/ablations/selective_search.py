_base_ = "../../configs/wsod/default.py"

proposals = dict(type="SelectiveSearch")
