from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Note",
            [
                ("id", models.BigAutoField(primary_key=True)),
                ("user_id", models.BigIntegerField()),
                ("title", models.CharField(max_length=50)),
                ("payload", models.BinaryField(null=True)),
                ("amount", models.DecimalField(max_digits=10, decimal_places=2, null=True)),
            ],
            {"db_table": "notes", "unique_together": {("user_id", "title")}},
        ),
        migrations.CreateModel(
            "Remark",
            [
                ("id", models.BigAutoField(primary_key=True)),
                ("user_id", models.BigIntegerField()),
                ("note", models.ForeignKey("journal.Note", models.CASCADE)),
                ("body", models.TextField()),
            ],
            {"db_table": "remarks"},
        ),
    ]
