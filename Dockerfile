FROM python:3.14-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY requirements.txt requirements-dev.txt ./
RUN python -m venv /opt/pretest && /opt/pretest/bin/pip install -r requirements.txt
COPY . .
# The second file only pins the versions of the S3 extra.
RUN /opt/pretest/bin/pip install -c requirements.txt -c requirements-dev.txt ".[s3]"

FROM python:3.14-slim
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/pretest pretest \
    && install -d -o pretest -g pretest -m 700 /var/lib/pretest /run/pretest
COPY --from=build /opt/pretest /opt/pretest
ENV PATH=/opt/pretest/bin:$PATH PRETEST_HOME=/var/lib/pretest MPLCONFIGDIR=/tmp/matplotlib
USER 10001:10001
WORKDIR /var/lib/pretest
VOLUME /var/lib/pretest
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=8)"]
# This refuses to start until PRETEST_URL names the https:// address of a TLS proxy.
CMD ["pretest", "up", "--host=0.0.0.0"]
