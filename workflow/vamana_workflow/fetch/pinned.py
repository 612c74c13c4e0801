"""Files at fixed commits on GitHub: the inputs of arXiv:2006.15047, and bounds on PBHs."""

from vamana_workflow.fetch.transfer import Remote, Services

__all__ = ["bound_files", "paper_files"]

_HOST = "raw.githubusercontent.com"
_PAPER = "vaibhavtewari/vamana/799e33d807e9b865cbc4e54de35dacc558bf844e/gw_data"
_BOUNDS = "bradkav/PBHbounds/ae5b701f8a92df396825bc89c21bcf3ff422647f"
# Name, bytes and SHA-256.
_PAPER_FILES = """\
GW150914.hdf5 396096 07b0d282ae83d855c46993011ef6358e7ebdeba669ae63d199272de7a50cce33
GW151012.hdf5 396096 2032b9fc9787a436a2b9ddadfbb37f4649160ded276447319f7ab6bc85f7b42d
GW151226.hdf5 396096 49968812434559031b2156928d872bd9f827eae17a1d5a551c2ad69dac279715
GW170104.hdf5 396096 9f0bb82f4eb654780fbb0ce657bb4b2ee75d1d9ef07cbbbab6a5336e1fecfc46
GW170608.hdf5 396096 529477d8c3446f398499e16e20cdf9661913cccee1ea2a79eb35ba445a3e19ce
GW170729.hdf5 3369248 e0f7944412ce0de0188ca27b8534cc49328acf91089f79b2fb4bfa88d10f5c21
GW170809.hdf5 396096 9d94c72cc1532864d4f0b487f6b77b2667ad28e37a2226064a733b3d61eb509d
GW170814.hdf5 396096 31c5929703de0a87ce6649206c0aa4bbdcb23024ae946fd1c4acdf443ae22356
GW170818.hdf5 396096 e6eee059d5ea9270789460bf053cdbb97a79be6f261ab7d41e462780e2f5b922
GW170823.hdf5 396096 17e6ace154640b41e96ee2d51c1a50f97fa9f4e8bc456405e93f24ac7e6c336a
o1o2_bbhpop_siminj.hdf 1739186 4003dee0e310361bb128825f23f51ba580a676de93ed31579ccb03091e3a06af
"""
_BOUND_FILES = """\
CMB.txt 406 69e41a41e0b8347694517b2b5c616d91385fd952fde8efc8ce24fb7e435d96b3
EROS.txt 2126 be337b5e8405ee29b052da939c23a30436ec0916b4791e1c4bcf62df8c101484
Icarus.txt 290 b132f872a7068050bc527345b2a522302b92a441eb9ffa95bff8913604da7c18
LeoT.txt 207 b8d266c916d75d30f13ddb6030a8e7fb387fdfc884523e7011669bcf80278339
M.txt 642 3e0ec59c283fe27375e9ac9b4a26e9f949ed96bee0426bd451f8b2f224056522
NANOGrav.txt 1050 904c1d6d4f4bc7849df96c6937da37ead79bf06d0854dc4633a5d51b6749f53b
OGLE-2019.txt 822 9144e3e957d76f2a953a48db842fb5d91ecf9506f4486b3116cb607e2145151c
Radio.txt 553 b543d8719ad30c27a696d39eb0536b336b6eb5ce7d3274087ba935450d85866a
X-ray.txt 755 23b1021a3ecf5fde33df3a3a4df958c9117ad4e713318e45258244e091175e2e
LICENSE 1076 b84122bafe1db4faf284a084f70348f015085b6f5a34c1668dbc0646eeec1e76
"""


def paper_files(services: Services) -> dict[str, Remote]:
    """The ten events and the injections, by their paths in a fetched folder."""
    files = {}
    for name, size, digest in map(str.split, _PAPER_FILES.splitlines()):
        ours, theirs = ("events/", "o1o2_ifar5_phenompv2/") if name.startswith("GW") else ("", "")
        url = f"{services.address(_HOST)}/{_PAPER}/{theirs}{name}"
        files[ours + name] = Remote(name, url, int(size), f"sha256:{digest}")
    return files


def bound_files(services: Services) -> dict[str, Remote]:
    """The curves and their licence, by their paths in a fetched folder."""
    files = {}
    for name, size, digest in map(str.split, _BOUND_FILES.splitlines()):
        url = f"{services.address(_HOST)}/{_BOUNDS}/{'bounds/' * name.endswith('.txt')}{name}"
        files[name] = Remote(name, url, int(size), f"sha256:{digest}")
    return files
