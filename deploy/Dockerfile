# deploy/build prepares the context: the static binary, the public authorities' certificates and empty folders.
FROM scratch
COPY root/ /
COPY --chown=65532:65532 writable/ /
# The user is a number, because Kubernetes cannot tell that a name is not root.
USER 65532:65532
ENV PATH=/usr/local/bin MASTHAND_LISTEN=0.0.0.0:9292 MASTHAND_DATA_DIR=/data MASTHAND_LOG_FORMAT=json
VOLUME /data
EXPOSE 9292
ENTRYPOINT ["masthand"]
CMD ["serve"]
