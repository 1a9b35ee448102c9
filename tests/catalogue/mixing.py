from tests.catalogue import Row
from tests.support.fonts import FONT
from tests.support.pictures import photo, smooth

CELLS = {"target_size": (150, 201), "cell_shape": (121, 163), "center_range": (0.4, 0.4)}
ALONE = {"mosaic_metadata": []}
STICKERS = [
    {"image": smooth()[..., 0], "bbox": (0.1, 0.2, 0.4, 0.5), "mask_id": 1},
    {"image": smooth()[..., 1], "bbox": (0.3, 0.4, 1, 1), "mask": smooth(73, 115)[..., 2] // 128},
]
TEXT = {"font_path": FONT, "font_size_fraction_range": (0.8, 0.8), "font_color": (250, 20, 90)}
LINES = [{"bbox": (0.1, 0.1, 0.9, 0.3), "text": "warp and weft"}, {"bbox": (0.4, 0.6, 0.8, 0.75), "text": "two\nlines"}]


def three_more(side):
    return {}, {"mosaic_metadata": [{"image": photo(side, side)}] * 3}


def one_sticker(side):
    return {}, {"overlay_metadata": [{"image": photo(side // 4, side // 4), "bbox": (0.2, 0.2, 0.4, 0.5)}]}


ROWS = [
    Row("RandomGridShuffle", fixed=False, moves=True),
    # Several cells show several copies of a marker, so test_mixing.py follows those.
    Row("Mosaic", CELLS, hides=True, data=ALONE, timed=three_more),
    Row("Mosaic", {**CELLS, "cell_shape": (80, 140), "fit_mode": "contain"}, hides=True, data=ALONE),
    Row("Mosaic", {**CELLS, "grid_yx": (1, 1), "cell_shape": (170, 210)}, moves=True, data=ALONE),
    Row("OverlayElements", fixed=False, hides=True, data={"overlay_metadata": STICKERS}, timed=one_sticker),
    Row("TextImage", TEXT, data={"textimage_metadata": LINES}, timed={"font_path": FONT}),
    Row("TextImage", {**TEXT, "clear_bg": True}, channels=(1, 3), stepped=True, data={"textimage_metadata": LINES}),
]
