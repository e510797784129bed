"""The models as of the first migration."""

from django.db import models


class Note(models.Model):
    user_id = models.BigIntegerField()
    title = models.CharField(max_length=50)
    payload = models.BinaryField(null=True)
    amount = models.DecimalField(max_digits=10, decimal_places=2, null=True)

    class Meta:
        db_table = "notes"
        unique_together = [("user_id", "title")]


class Remark(models.Model):
    user_id = models.BigIntegerField()
    note = models.ForeignKey(Note, models.CASCADE)
    body = models.TextField()

    class Meta:
        db_table = "remarks"
