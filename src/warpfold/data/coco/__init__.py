"""Reading COCO's JSON files."""
