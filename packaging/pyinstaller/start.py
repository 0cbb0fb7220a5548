"""The frozen program's entry, through which its model process starts too."""

import multiprocessing

if __name__ == "__main__":
    multiprocessing.freeze_support()

    from dvcapp.__main__ import main

    main()
