"""make install and make uninstall, the manual pages and the Debian package."""

import os
import re
import shlex
import stat

from installed import (
    BUILD,
    BUILD_NAME,
    ROOT,
    InstallationTest,
    files_under,
    make,
    need,
    new_folder,
    prefix,
    run,
    version,
)


class MakeInstall(InstallationTest):
    def test_a_moved_installation_runs_a_job(self):
        folder = new_folder()
        make("install", f"prefix={folder}/before")
        moved = (folder / "before").rename(folder / "after")
        self.assert_runs_oversized_job(moved / "bin/tiershim", moved / "lib/libtiershim.so")
        self.assert_has_licenses((moved / "share/doc/tiershim/THIRD-PARTY-LICENSES").read_text())
        make("uninstall", f"prefix={moved}")
        self.assert_nothing_left(folder)

    def test_the_command_finds_any_libdir(self):
        stage = new_folder()
        places = [f"DESTDIR={stage}", "prefix=/opt/t", "bindir=/tools", "libdir=/opt/t/lib/arch"]
        make("install-strip", *places)
        found = stage / "opt/t/libexec/tiershim/libtiershim.so"
        self.assertEqual(found.resolve(), stage / "opt/t/lib/arch/libtiershim.so")
        self.assert_runs_oversized_job(stage / "tools/tiershim", found)
        make("uninstall", *places)
        self.assert_nothing_left(stage)

    def test_the_library_may_have_a_folder_of_its_own(self):
        folder = new_folder()
        places = [f"prefix={folder}", f"libexecdir={folder}/lib", f"libdir={folder}/lib/tiershim"]
        make("install", *places)
        found = run(folder / "bin/tiershim", "path").stdout
        self.assertEqual(found, f"{folder}/lib/tiershim/libtiershim.so\n")
        make("uninstall", *places)
        self.assert_nothing_left(folder)

    def test_paths_may_hold_spaces_and_quotes(self):
        need("pkg-config")
        folder = new_folder()
        stage, place = folder / 'a "b" c', "/opt/it's here & #1"
        done = make("install", f"DESTDIR={stage}", f"prefix={place}")
        self.assertIn("LD_PRELOAD cannot name", done.stderr)
        self.assertEqual(files_under(folder), [stage.name + place + "/" + f for f in self.usual()])
        found = run(
            "pkg-config", "--cflags", "tiershim", PKG_CONFIG_PATH=f"{stage}{place}/lib/pkgconfig"
        )
        self.assertEqual(shlex.split(found.stdout), [f"-I{place}/include"])
        done = run(f"{stage}{place}/bin/tiershim", "path", status=2)
        self.assertIn("holds a space", done.stderr)
        make("uninstall", f"DESTDIR={stage}", f"prefix={place}")
        self.assert_nothing_left(folder)

    def usual(self):
        return files_under(prefix())

    def test_uninstall_keeps_what_is_not_its_own(self):
        folder = new_folder()
        make("install", f"PREFIX={folder}")
        others = ["bin/other", "share/doc/tiershim/docs/notes.txt"]
        for other in others:
            (folder / other).touch()
        for _ in range(2):
            make("uninstall", f"PREFIX={folder}")
            self.assertEqual(files_under(folder), others)

    def test_everyone_can_read_it_whatever_the_umask(self):
        folder = new_folder() / "prefix"
        command = ["make", "-s", f"BUILD={BUILD_NAME}"]
        run(
            "sh", "-c", 'umask 077 && "$@"', "sh", *command, "install", f"prefix={folder}", cwd=ROOT
        )
        self.assertEqual(files_under(folder), self.usual())
        for path in folder.rglob("*"):
            self.assertTrue(path.stat().st_mode & stat.S_IROTH, path)

    def test_installing_again_leaves_a_running_job_its_library(self):
        folder = new_folder()
        make("install", f"prefix={folder}")
        library = folder / "lib/libtiershim.so"
        with library.open("rb") as mapped:
            make("install", f"prefix={folder}")
            self.assertNotEqual(os.fstat(mapped.fileno()).st_ino, library.stat().st_ino)

    def test_a_relative_prefix_is_refused(self):
        stage = new_folder()
        done = make("install", f"DESTDIR={stage}/", "prefix=local", status=None)
        self.assertIn("prefix must be an absolute path", done.stderr)
        self.assertEqual(list(stage.iterdir()), [])

    def test_pkg_config_builds_a_program_that_finds_the_library(self):
        need("pkg-config")
        folder = new_folder()

        def ask(*flags):
            found = run(
                "pkg-config", *flags, "tiershim", PKG_CONFIG_PATH=prefix() / "lib/pkgconfig"
            )
            return shlex.split(found.stdout)

        (folder / "main.c").write_text(
            "#include <tiershim.h>\nint main(void) { return tiershim_present(); }\n"
        )
        run("cc", "main.c", *ask("--cflags", "--libs"), cwd=folder)
        run(folder / "a.out", status=0)
        run(folder / "a.out", status=1, LD_PRELOAD=ask("--variable=preload")[0])
        self.assertEqual(ask("--modversion"), [version()])


class Rebuilding(InstallationTest):
    def test_changed_flags_leave_no_stale_object(self):
        for source in ("shim/tensors", "hooks/dlsym_entry", "rigged/shim/pinned"):
            target = f"{BUILD_NAME}/obj/{source}.o"
            make(target)
            make("--question", target)
            for makefile in ("Makefile", "packages/glibc/glibc.mk", "hooks/cudart/cudart.mk"):
                make("--question", f"--what-if={makefile}", target, status=1)


class ManualPages(InstallationTest):
    def page(self, name):
        need("mandoc")
        path = prefix() / "share/man" / f"man{name[-1]}" / name
        run("mandoc", "-T", "lint", "-W", "warning", path)
        return re.sub(r"\s+", " ", re.sub(".\b", "", run("mandoc", "-T", "ascii", path).stdout))

    def test_the_command_page_has_all_that_help_shows(self):
        page = self.page("tiershim.1")
        overview = run(BUILD / "tiershim", "--help").stdout
        commands = re.findall(r"^  tiershim (\w+)", overview, re.M)
        self.assertLessEqual({"run", "path"}, set(commands))
        for command in commands:
            shown = run(BUILD / "tiershim", command, "--help").stdout
            for text in re.findall(r"^  tiershim .*|--[\w-]+|TIERSHIM_\w+|^ {6}.*", shown, re.M):
                self.assertIn(" ".join(text.split()), page)
        self.assertNotIn("selftest-stage", page)

    def test_the_policy_page_has_every_key_and_a_valid_example(self):
        page = self.page("tiershim.conf.5")
        policy = new_folder() / "policy"
        policy.write_text("[rule r]\nqqqqqqqq = 1\n")
        refusal = run(BUILD / "tiershim", "check", policy, status=2).stderr
        rule_keys = re.search(r"takes (.*)", refusal)[1].split(", ")
        options = re.findall(r"\(TIERSHIM_(\w+);", run(BUILD / "tiershim", "--help").stdout)
        for key in [*rule_keys, *options]:
            self.assertIn(f" {key.lower()} = ", page)
        source = (prefix() / "share/man/man5/tiershim.conf.5").read_text()
        example = re.search(r"EXAMPLES\n.nf\n(.*?)\n\.fi", source, re.S)[1]
        policy.write_text(example.replace("\\&", ""))
        self.assertIn("1. tables", run(BUILD / "tiershim", "check", policy).stdout)


class DebianPackage(InstallationTest):
    @classmethod
    def setUpClass(cls):
        need("dpkg")
        folder = new_folder()
        make("deb", f"OUTPUT={folder}", DEBFULLNAME="Test Builder", DEBEMAIL="builder@example.org")
        (cls.package,) = folder.glob("*.deb")

    def test_it_runs_a_job_and_is_purged_whole(self):
        root, database = new_folder(), new_folder()
        for name in ("info", "updates"):
            (database / name).mkdir()
        # Of this machine's packages, only the C library is said to be there.
        libc = run("dpkg-query", "--show", "--showformat=${Version}\n", "libc6").stdout.split()[0]
        (database / "status").write_text(
            f"Package: libc6\nStatus: install ok installed\nVersion: {libc}\nArchitecture: all\n"
            "Maintainer: none\nDescription: none\n"
        )
        (database / "info/libc6.list").touch()
        dpkg = ["dpkg", f"--instdir={root}", f"--admindir={database}", "--log=/dev/null"]
        dpkg += ["--force-not-root", "--force-bad-path"]
        run(*dpkg, "--install", self.package)
        self.assert_runs_oversized_job(root / "usr/bin/tiershim", root / "usr/lib/libtiershim.so")
        self.assert_has_licenses((root / "usr/share/doc/tiershim/copyright").read_text())
        run(*dpkg, "--purge", "tiershim")
        self.assert_nothing_left(root)

    def test_lintian_finds_no_fault(self):
        need("lintian")
        run("lintian", "--fail-on", "error,warning", self.package)
