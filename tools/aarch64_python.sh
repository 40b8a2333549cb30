#!/usr/bin/env bash
# Makes FOLDER/python: Debian's Python for aarch64, with our test dependencies, under qemu-user.
# It needs the Debian packages qemu-user, gcc-aarch64-linux-gnu and mmdebstrap.
set -euo pipefail
folder=$(realpath -m "$1")
root=$folder/root

if [ ! -d "$root" ]; then
    mkdir -p "$folder"
    mmdebstrap --quiet --variant=extract --architectures=arm64 \
        --include=python3,libpython3-dev,libstdc++6 bookworm "$root"
fi
python -m pip install -q --upgrade --target "$folder/site-packages" --only-binary=:all: \
    --python-version 3.11 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    astor gast graphviz mpmath numpy platformdirs pygments pytest scipy

# `-0` makes this script `sys.executable`, so that the Pythons which tests start are emulated too.
cat > "$folder/python" <<EOF
#!/bin/sh
export CC="aarch64-linux-gnu-gcc -I'$root/usr/include'"
export PYTHONHOME='$root/usr' PYTHONPATH='$PWD:$folder/site-packages'
exec qemu-aarch64 -L '$root' -0 "\$0" '$root/usr/bin/python3.11' "\$@"
EOF
chmod +x "$folder/python"
