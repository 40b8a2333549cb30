# ruff: noqa: E501
from scipy import fft, fftpack

__all__ = ["fft", "fftpack"]


def each(module, names, ends):
    return " ".join(f"{module}.{name}{end}" for name in names.split() for end in ends)


ROWS = {
    each("fft", "fft ifft rfft irfft", ["", "2", "n"]): """
        fft.fft(x), fft.ifft(M, 5, 0, 'ortho'), fft.irfft(fft.rfft(y, workers=2))
        fft.fft2(T), fft.irfftn(fft.rfftn(T, (3, 5)), axes=(0, 2)), fft.ifftn(M, axes=0)
    """,
    "fft.fftfreq fft.rfftfreq fft.fftshift fft.ifftshift": """
        fft.fftfreq(len(x), s), fft.rfftfreq(5, d=s), fft.fftshift(M), fft.ifftshift(M, axes=0)
    """,
    each("fft", "dct idct dst idst", ["", "n"]): """
        fft.dct(M, 1, norm='ortho'), fft.dct(M, axis=0), fft.dct(y, 3), fft.idct(M, 4, axis=0)
        fft.dst(M, 1), fft.dst(y, 2, norm='ortho'), fft.idst(M, 2, axis=0, norm='ortho'), fft.dst(y, 4)
        fft.dctn(M, norm='ortho'), fft.idctn(M, norm='forward'), fft.idstn(M, 1, axes=[0])
    """,
    each("fftpack", "dct idct dst idst", ["", "n"])
    + " "
    + each("fftpack", "fft ifft", ["", "2"]): """
        fftpack.dct(M, axis=1, norm='ortho'), fftpack.idct(y), fftpack.ifft(y), fftpack.fft2(M)
    """,
}
NATIVE = "fft.dct(y, 3)"
VALUES = """
    fft.fft(i), fft.dct(y, n=6), fft.hfft(y), fft.dct(y * 1j), fftpack.rfft(y), fft.fft(y * 2, overwrite_x=True)
    fft.fft(x, 0)
    fft.dct(y, 5)
"""
