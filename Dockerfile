FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed && mkdir /data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /installed/bin/masthand /usr/local/bin/masthand
COPY --from=build --chown=nonroot:nonroot /data /data
ENV MASTHAND_LISTEN=0.0.0.0:9292 MASTHAND_DATA_DIR=/data MASTHAND_LOG_FORMAT=json
VOLUME /data
EXPOSE 9292
ENTRYPOINT ["masthand"]
CMD ["serve"]
