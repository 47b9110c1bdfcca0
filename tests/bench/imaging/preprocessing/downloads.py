"""Made-up files in the layouts that users download."""

import locale
from contextlib import contextmanager

import numpy as np
import SimpleITK as sitk

from tests.bench.imaging.studies import noise, save


def adni_folder(root, description="MPRAGE", image=1, date="2012-03-07", patient="999_S_4042"):
    folder = root / "ADNI" / patient / description / f"{date}_10_20_30.0" / f"I{image}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def adni_file(root, description="MPRAGE", image=1, date="2012-03-07", patient="999_S_4042"):
    name = f"ADNI_{patient}_MR_{description}_Br_20130101120000000_S77_I{image}.nii"
    return adni_folder(root, description, image, date, patient) / name


def adni_nifti(*where, **more):
    return save(adni_file(*where, **more), noise(0))


@contextmanager
def keeping_locale():
    """GDCM's writer resets the locale to C, after which Python takes text to be ASCII."""
    before = locale.setlocale(locale.LC_ALL)
    yield
    locale.setlocale(locale.LC_ALL, before)


@keeping_locale()
def dicom_series(folder, name="{}.dcm", heights=range(20), tesla="3", modality="MR", series=1):
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    files = []
    for number, height in enumerate(heights, 1):
        image = sitk.GetImageFromArray(np.int16(500 + 50 * noise(number, (1, 24, 24))))
        image.SetOrigin((0, 0, height))
        tags = {
            "0008|0018": f"1.2.3.{series}.{number}",
            "0008|0020": "20120307",
            "0008|0030": "102030",
            "0008|0060": modality,
            "0018|0050": "1",
            "0018|0087": tesla,
            "0020|000d": "1.2.3",
            "0020|000e": f"1.2.3.{series}",
            "0020|0011": str(series),
            "0020|0013": str(number),
            "0020|0032": f"0\\0\\{height}",
            "0020|0037": "1\\0\\0\\0\\1\\0",
        }
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        files.append(folder / name.format(number))
        writer.SetFileName(str(files[-1]))
        writer.Execute(image)
    return files
