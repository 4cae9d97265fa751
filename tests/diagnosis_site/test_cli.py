def test_cli_ascii_locale_writes_utf_8(site, tmp_path):
    path = tmp_path / "clinic.csv"
    path.write_text("site,age,sex,cough\nSão Tomé,34,female,yes\n", encoding="utf-8")
    site.env |= {"PYTHONIOENCODING": "ascii"}
    assert "São Tomé" in site.run("import", "tb", path, "--check").stdout
