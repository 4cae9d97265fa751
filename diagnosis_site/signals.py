from django.dispatch import Signal

# Sent before each job and command, so that an app can reload state that another process changed.
work_started = Signal()
