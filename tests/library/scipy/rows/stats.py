# ruff: noqa: E501
import numpy as np
from scipy import stats

PRIOR, COUNTS = stats.gamma(2.0, scale=3), stats.binom(5, 0.3)
CLOUD = stats.multivariate_normal([0, 1, 2, 3], np.eye(4) + 0.2)


def methods(owner, names):
    return " ".join(f"stats.{owner}.{name}" for name in names.split())


def frozen(owner, names):
    return methods(f"_distn_infrastructure.{owner}", names)


ROWS = {
    methods("rv_continuous", "pdf logpdf cdf logcdf sf logsf ppf isf median interval"): """
        stats.norm.pdf(x, y), stats.t.logpdf(x, df=s, scale=y), stats.beta.cdf(x, s, y), stats.lognorm.logcdf(x, s)
        stats.gamma.sf(x, y, 0, s), stats.expon.logsf(x), stats.chi2.ppf(x, y), stats.cauchy.isf(q=x, loc=y)
        stats.weibull_min.median(s), stats.norm.interval(0.9, y), stats.truncnorm.logpdf(x, s - 1, s + 1), stats.genextreme.logpdf(x, s), stats.skewnorm.pdf(x, s - 0.7)
    """,
    methods("rv_discrete", "pmf logpmf cdf logcdf sf logsf ppf isf"): """
        stats.binom.pmf(i, 5, x), stats.poisson.logpmf(i, x), stats.nbinom.cdf(i, s, x), stats.geom.logcdf(i + 1, x)
        stats.poisson.sf(i, x, 1), stats.bernoulli.logsf(i * 0, x), stats.poisson.ppf(x, 3), stats.binom.isf(x, 5, s)
    """,
    f"""{methods("rv_continuous", "__call__ freeze")} {frozen("rv_continuous_frozen", "pdf logpdf")}
    {frozen("rv_discrete_frozen", "pmf logpmf")}
    {frozen("rv_frozen", "cdf logcdf sf logsf ppf isf median interval")}""": """
        d = stats.laplace(y, scale=s); d.pdf(x), d.cdf(x), d.logcdf(x), d.median(), d.interval(0.5), stats.poisson.freeze(s).logpmf(i)
        PRIOR.logpdf(x), PRIOR.sf(x), PRIOR.logsf(x), PRIOR.ppf(x), PRIOR.isf(x), COUNTS.pmf(i)
    """,
    f"""{methods("_multivariate.multivariate_normal_gen", "__call__ pdf logpdf")}
    {methods("_multivariate.multivariate_normal_frozen", "pdf logpdf")}
    {methods("_multivariate.dirichlet_gen", "pdf logpdf")}""": """
        stats.multivariate_normal.logpdf(M, x, s), stats.multivariate_normal(y, A).pdf(x), CLOUD.logpdf(x), stats.multivariate_normal.pdf(x)
        stats.dirichlet.logpdf([s, 1 - s], y[:2]), stats.dirichlet.pdf([s], y[:2])
    """,
    "stats.zscore stats.rankdata stats.entropy stats.gmean stats.hmean": """
        stats.zscore(M * x), stats.zscore(x, ddof=1), stats.rankdata(x), stats.entropy(x, y), stats.gmean(x), stats.hmean(M, 1)
    """,
    "stats.skew stats.kurtosis stats.median_abs_deviation": """
        stats.skew(M, 1, bias=False), stats.kurtosis(x), stats.median_abs_deviation(x)
    """,
}
VALUES = """
    stats.norm.logpdf(x, 0, y - 0.5), stats.uniform.cdf(M * 3 - 1), stats.randint.ppf(i / 2, 0, 5), stats.poisson.pmf(x, s)
    stats.norm(s).mean(), stats.norm(s, scale=2).kwds, stats.vonmises.cdf(x, s), stats.triang.pdf(x, s)
    stats.gamma.pdf(x)
    stats.multivariate_normal.logpdf(x, y, np.outer(y, y))
    stats.zscore(x, nan_policy="omit"), stats.zscore(x * 0 + s), stats.rankdata(i, "min"), stats.skew(i)
"""
NATIVE = "stats.t.logpdf(M, s, x), PRIOR.cdf(x), stats.poisson.logpmf(i, s)"
