# ruff: noqa: E501
from scipy import signal

SECTIONS = signal.butter(3, 0.3, output="sos")

ROWS = {
    "signal.convolve signal.correlate signal.fftconvolve signal.oaconvolve": """
        signal.convolve(x, y[1:]), signal.convolve(M[:2, :2], B, 'same'), signal.correlate(M, A, 'valid')
        signal.fftconvolve(np.tile(x, 150), np.tile(y, 150), 'same')[::99] / 99, signal.oaconvolve(M, B)
        signal.correlate(y + 1j, y[:2] * 1j, 'same', 'direct')
    """,
    "signal.convolve2d signal.correlate2d": """
        signal.convolve2d(A, M, 'same', 'symm'), signal.convolve2d(M, B, fillvalue=s)
        signal.correlate2d(A, M, 'same', 'wrap'), signal.correlate2d(M, A, 'valid')
    """,
    "signal.lfilter signal.lfilter_zi signal.filtfilt": """
        signal.lfilter([1 - s], [1, -s], x), signal.lfilter(y[:2], A[0, :3], T, 1, T[:, :2])
        signal.lfilter(y, 2, M, zi=M[:, 1:]), signal.lfilter_zi(y, A[0, :3])
        signal.filtfilt(y[:2], A[0, :2], np.tile(x, 2)), signal.filtfilt(y, A[0], M, 0, 'even', 2)
    """,
    "signal.sosfilt signal.sosfilt_zi signal.sosfiltfilt": """
        z = SECTIONS.copy(); z[:, 4] *= s; signal.sosfilt(z, x), signal.sosfilt_zi(z)
        signal.sosfilt(SECTIONS, M, 0, T[:, 1:]), signal.sosfiltfilt(SECTIONS, np.tile(M, 4))
    """,
    "signal.detrend signal.hilbert signal.savgol_filter": """
        signal.detrend(x), signal.detrend(M, 0, 'constant'), signal.hilbert(M, axis=0), signal.hilbert(y)
        signal.savgol_filter(M, 3, 2, 1, s), signal.savgol_filter(y, 4, 1), signal.savgol_filter(y, 3, 1, mode='wrap')
    """,
}
NATIVE = "signal.lfilter([1 - s], [1, -s], x), signal.sosfilt(SECTIONS, y)"
VALUES = """
    signal.convolve(i, i), signal.detrend(M, bp=2), signal.lfilter([1], [1, 2], i)
    signal.filtfilt(*signal.butter(2, s), np.tile(y, 3)), signal.find_peaks(y, height=0.2)
    signal.filtfilt(y, A[0], x)
    signal.lfilter(y, [0, 1], x)
    signal.sosfilt(SECTIONS * 2, x)
    signal.convolve(M, B[:, :2], 'valid')
"""
