import pytest

from diagnosis_site.jobs import broker
from diagnosis_site.jobs.models import QueueName


class FakeBroker:
    """An in-memory broker, because concurrent tests would share the real one."""

    def __init__(self):
        self.messages = {queue: [] for queue in QueueName}

    def send_jobs(self, job_ids, queue):
        self.messages[queue] += job_ids

    def get_queue_depths(self):
        return {queue: len(messages) for queue, messages in self.messages.items()}

    def drop_messages(self):
        for messages in self.messages.values():
            messages.clear()


@pytest.fixture
def fake_broker(transactional_db, monkeypatch, settings):
    settings.JOB_HEARTBEAT_SECONDS = 0.05
    fake = FakeBroker()
    monkeypatch.setattr(broker, "send_jobs", fake.send_jobs)
    monkeypatch.setattr(broker, "get_queue_depths", fake.get_queue_depths)
    return fake
