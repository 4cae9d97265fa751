"""The download response of a package, for pages and the API."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from models_registry.sharing.services import PackageFile


def build_download_response(package: PackageFile) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=package.filename)
    return HttpResponse(
        package.content,
        content_type="application/json",
        headers={"Content-Disposition": disposition},
    )
