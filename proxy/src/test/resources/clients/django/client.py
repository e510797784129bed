"""A Django application. The argument is the step to run; FrameworkClientsTest describes the steps and the output."""

import os
import sys
import tempfile
from decimal import Decimal

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import IntegrityError, transaction
from django.db.models import Count, Exists, F, OuterRef, Sum
from django.test import Client

from journal.models import Note, Remark


def create_schema():
    for app in ("admin", "auth", "contenttypes", "sessions"):
        call_command("migrate", app)
    call_command("migrate", "journal", "0001")


def run_workload():
    # Django 3.2 connects with utf8mb3, which has no emoji.
    first = Note.objects.create(user_id=1, title="Zoë 日本 '\\?", payload=bytes(range(256)), amount=Decimal("10.50"))
    print(f"generated {first.id}|1")
    Note.objects.bulk_create(
        Note(user_id=user, title=f"größe {user}", payload=bytes([255, user, 0, 39]), amount=100) for user in range(2, 14)
    )

    with transaction.atomic():
        for note in Note.objects.select_for_update().filter(user_id__gt=1).order_by("user_id"):
            print(f"generated {note.id}|{note.user_id}")
            note.amount = F("amount") + note.user_id
            note.save()
            note.remark_set.create(user_id=note.user_id, body=f"für {note.user_id}")
        try:
            with transaction.atomic():
                Note.objects.update(amount=0)
                Note.objects.create(user_id=2, title="größe 2")
        except IntegrityError as error:
            print("error", error.args[0])
    with transaction.atomic():
        print("deleted", Note.objects.filter(amount__gt=50).delete()[1]["journal.Note"])
        transaction.set_rollback(True)
    try:
        Remark.objects.create(user_id=2, note_id=999, body="")
    except IntegrityError as error:
        print("error", error.args[0])

    print(Note.objects.update_or_create(user_id=3, title="größe 3", defaults={"payload": b"\xfe"})[1])
    notes = list(Note.objects.filter(user_id__in=[4, 5, 6]))
    for note in notes:
        note.title += "!"
    Note.objects.bulk_update(notes, ["title"])

    with tempfile.NamedTemporaryFile(suffix=".json") as dump:
        call_command("dumpdata", "journal", output=dump.name, verbosity=0)
        Note.objects.all().delete()
        call_command("loaddata", dump.name)

    print("total", *Note.objects.aggregate(Count("id"), Sum("amount")).values())
    print(list(Note.objects.annotate(n=Count("remark")).order_by("-amount").values_list("title", "payload", "n")[5:13]))
    print([(remark.body, remark.note.title) for remark in Remark.objects.select_related("note").order_by("body")])
    print([note.title for note in Note.objects.filter(~Exists(Remark.objects.filter(note=OuterRef("pk"))))])
    use_admin_site(first)


def use_admin_site(note):
    User.objects.create_superuser("ann", password="secret")
    browser = Client()
    print(browser.login(username="ann", password="secret"))
    print("12 results" in browser.get("/admin/journal/note/?q=größe").content.decode())
    form = {"user_id": 1, "title": note.title + "!", "amount": note.amount}
    print(browser.post(f"/admin/journal/note/{note.id}/change/", form).status_code)


def alter_schema():
    call_command("migrate")
    call_command("inspectdb", "notes", "remarks")


{"create": create_schema, "work": run_workload, "alter": alter_schema}[sys.argv[1]]()
