from django.contrib import admin
from django.urls import path

from journal.models import Note

admin.site.register(Note, list_display=["title", "amount"], search_fields=["title"], list_filter=["user_id"])
urlpatterns = [path("admin/", admin.site.urls)]
