"""How Albumentations 1.x and AlbumentationsX spell the arguments of our classes, and building a class from those."""
