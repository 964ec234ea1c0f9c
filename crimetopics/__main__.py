"""`python -m crimetopics`."""

from crimetopics.cli import main

if __name__ == "__main__":
    main()
