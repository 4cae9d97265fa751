"""Filters for templates that show a result."""

from django import template

from assessments.presenters.bands import get_band_name

register = template.Library()
register.filter("band_name", get_band_name)
