import os

from django.core.wsgi import get_wsgi_application

import setpoint.celery  # noqa: F401  (the app through which views wake robots)

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "setpoint.settings")
application = get_wsgi_application()
