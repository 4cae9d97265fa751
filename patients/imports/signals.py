from django.dispatch import Signal

# Sent with `user` and `revision_ids` before a purge deletes revisions that datasets may name.
revisions_purging = Signal()
