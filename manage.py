"""Django's management commands, for development. Users run `pretest`."""

import sys

from django.core.management import execute_from_command_line

from diagnosis_site.paths import prepare_process

if __name__ == "__main__":
    prepare_process()
    execute_from_command_line(sys.argv)
