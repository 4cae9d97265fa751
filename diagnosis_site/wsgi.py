from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

application = get_wsgi_application()
# Importing the views before the fork shares their memory and speeds up the first request.
get_resolver().url_patterns  # noqa: B018
