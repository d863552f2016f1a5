import sys

from anymetal.cli import main

sys.exit(main())
