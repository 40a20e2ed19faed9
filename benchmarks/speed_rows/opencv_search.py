"""OpenCV's selective search. It runs in an environment with opencv-contrib, and nothing of ours."""

import json
import sys
import time
from typing import Any

import cv2
import numpy as np

if __name__ == "__main__":
    cv2.setNumThreads(1)
    contrib: Any = cv2
    found, start = [], time.process_time()
    for picture in np.load(sys.argv[1]).values():
        search = contrib.ximgproc.segmentation.createSelectiveSearchSegmentation()
        search.setBaseImage(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
        search.switchToSelectiveSearchFast()
        found.append([[x, y, x + w, y + h] for x, y, w, h in search.process().tolist()])
    print(json.dumps(dict(seconds=time.process_time() - start, boxes=found)))
