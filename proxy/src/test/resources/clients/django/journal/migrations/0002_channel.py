from django.db import migrations, models


def fill_channel(apps, schema_editor):
    for note in apps.get_model("journal", "Note").objects.iterator():
        note.channel = "web"
        note.save()


class Migration(migrations.Migration):
    dependencies = [("journal", "0001_initial")]
    operations = [
        migrations.AddField("note", "channel", models.CharField(max_length=10, null=True)),
        migrations.RunPython(fill_channel),
        migrations.AlterField("note", "channel", models.CharField(max_length=10, default="mail", db_index=True)),
        migrations.AddField("note", "view_count", models.PositiveIntegerField(default=0)),
        migrations.AlterField("note", "title", models.CharField(max_length=80)),
        migrations.AlterUniqueTogether("note", {("user_id", "title", "channel")}),
        migrations.RenameField("remark", "body", "content"),
        # Django finds the foreign key by introspection, drops it, and adds it again.
        migrations.AlterField("remark", "note", models.ForeignKey("journal.Note", models.CASCADE, null=True)),
        migrations.RemoveField("note", "view_count"),
    ]
