# No channel dropout, ungrouping or likeness.
_base_ = "./no_ungrouping.py"

model = dict(roi_head=dict(roi_extractor=dict(channel_dropout=0), mil_head=dict(likeness_weight=0)))
