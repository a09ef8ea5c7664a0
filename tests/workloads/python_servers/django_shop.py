"""Django, for gunicorn or uWSGI. The path names the fault."""
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.template import Context, Engine
from django.urls import path

import faults

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="none",
                   MIDDLEWARE=["django.middleware.common.CommonMiddleware"])
PAGE = Engine().from_string("{% for row in rows %}<li>{{ row }}</li>{% endfor %}")


def show(request, name):
    faults.run(name)
    return HttpResponse(PAGE.render(Context({"rows": range(int(request.GET.get("rows", 5)))})))


urlpatterns = [path("<name>", show)]
application = get_wsgi_application()
