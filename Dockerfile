# The full image has the compiler that LightFM needs.
FROM python:3.14-bookworm AS install
RUN pip install --no-cache-dir uv && uv venv /opt/shelfwise
COPY . /source
RUN uv pip install --no-cache --compile-bytecode --python /opt/shelfwise/bin/python \
    --constraints /source/requirements.lock /source

FROM python:3.14-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/shelfwise shelfwise
COPY --from=install /opt/shelfwise /opt/shelfwise

# The installation is read-only, so numba keeps what it compiles on the volume.
ENV PATH=/opt/shelfwise/bin:$PATH \
    SHELFWISE_HOME=/var/lib/shelfwise/home \
    NUMBA_CACHE_DIR=/var/lib/shelfwise/numba
USER 10001
WORKDIR /var/lib/shelfwise
EXPOSE 3000
ENTRYPOINT ["shelfwise"]
CMD ["serve", "--host", "0.0.0.0"]
