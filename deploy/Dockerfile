# From the repository's root: docker build --file deploy/Dockerfile --tag voicegate .

# Both stages are of one Debian release, since the binary links to its C library.
FROM rust:1.100-slim-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release \
    && install -D --strip target/release/voicegate /out/voicegate \
    && mkdir /out/data

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /out/voicegate /usr/local/bin/voicegate
COPY CREDITS.md /usr/share/doc/voicegate/
# A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /out/data /var/lib/voicegate
ENV VOICEGATE_DATA=/var/lib/voicegate
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/voicegate"]
CMD ["serve"]
