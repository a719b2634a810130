"""`python -m beamscribe.cli`"""

from beamscribe.cli.app import main

main()
