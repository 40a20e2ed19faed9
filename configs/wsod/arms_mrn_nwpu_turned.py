# The paper's rotation-augmented NWPU VHR-10. Scenes are split first and turned afterwards, so
# that no test scene is seen in training.
_base_ = "./arms_mrn_nwpu.py"

data_root = "data/NWPU VHR-10 dataset"
holdout = 0.5
schedule = dict(iters=30_000, pictures=400)

train_pipeline = _base_.train_pipeline
train_pipeline[4] = dict(type="RandomTurn", turns=[0, 1, 2, 3])
test_pipeline = _base_.test_pipeline
test_pipeline.insert(2, dict(type="ListedTurn"))
test_dataloader = dict(dataset=dict(turns=[0, 1, 2, 3]))
