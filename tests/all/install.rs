//! What gets installed: the unit, the man pages, the completions and the packages.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::support::{Scratch, built_plugin, flowsentry, footage};

const BINARY: &str = env!("CARGO_BIN_EXE_flowsentry");
const UNIT: &str = include_str!("../../etc/flowsentry.service");

/// The output of a command that must succeed without a word on standard error.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{command:?}: {}{}",
        text(&output.stdout),
        text(&output.stderr)
    );
    text(&output.stdout)
}

#[test]
fn systemd_accepts_the_unit_and_rates_its_exposure_at_most_3() {
    let folder = Scratch::new();
    let unit = folder.write(
        "flowsentry.service",
        UNIT.replace("/usr/bin/flowsentry", &format!("'{BINARY}'")),
    );
    let analyze =
        |arguments: &[&str]| output_of(Command::new("systemd-analyze").args(arguments).arg(&unit));
    analyze(&["verify", "--recursive-errors=no", "--man=no"]);
    let report = analyze(&["security", "--offline=true", "--threshold=30"]);
    assert!(report.contains("non-root user"), "{report}");
    // Device classes must be loaded before systemd looks them up, and Mesa must offer both GPUs.
    for (key, values) in [
        (
            "Wants=",
            ["modprobe@drm.service", "modprobe@videodev.service"],
        ),
        (
            "After=",
            ["modprobe@drm.service", "modprobe@videodev.service"],
        ),
        ("Environment=RUSTICL_ENABLE=", ["panfrost", "iris"]),
    ] {
        let given = UNIT.lines().filter_map(|line| line.strip_prefix(key));
        let given = Vec::from_iter(given.flat_map(|values| values.split([' ', ','])));
        assert!(
            values.iter().all(|value| given.contains(value)),
            "{key}{given:?}"
        );
    }
}

#[test]
fn every_command_has_a_man_page_and_completions() {
    let folder = Scratch::new();
    output_of(flowsentry().arg("man").arg(folder.path("man1")));
    let page = |name: &str| fs::read_to_string(folder.path(format!("man1/{name}.1"))).unwrap();
    assert!(page("flowsentry").contains("EXIT STATUS"));
    for command in ["run", "replay", "check", "doctor"] {
        assert!(page("flowsentry").contains(&format!("flowsentry\\-{command}(1)")));
        assert!(page(&format!("flowsentry-{command}")).contains("\\-\\-config"));
    }

    let script = folder.write(
        "bash",
        output_of(flowsentry().args(["completions", "bash"])),
    );
    let press_tab = ". $0; COMP_WORDS=(flowsentry doc); COMP_CWORD=1; _flowsentry flowsentry doc flowsentry; echo $COMPREPLY";
    assert_eq!(
        output_of(Command::new("bash").args(["-c", press_tab]).arg(script)),
        "doctor\n"
    );
}

#[test]
fn the_packages_put_everything_where_the_system_looks_for_it() {
    let folder = Scratch::new();
    symlink(BINARY, folder.path("flowsentry")).unwrap();
    symlink(built_plugin(), folder.path("libgstoclvision.so")).unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/build-debs");
    output_of(
        Command::new(script)
            .arg(folder.path(""))
            .arg(folder.path("")),
    );

    let architecture = output_of(Command::new("dpkg").arg("--print-architecture"));
    let deb = |name: &str| {
        folder.path(format!(
            "{name}_{}_{}.deb",
            env!("CARGO_PKG_VERSION").replace('-', "~"),
            architecture.trim()
        ))
    };
    let root = folder.path("root");
    for package in ["flowsentry", "gstreamer1.0-oclvision"] {
        let depends = output_of(
            Command::new("dpkg-deb")
                .arg("--field")
                .arg(deb(package))
                .arg("Depends"),
        );
        assert!(
            depends.contains("libc6 (>= 2.") && depends.contains("libopencl1"),
            "{depends}"
        );
        output_of(
            Command::new("dpkg-deb")
                .arg("--extract")
                .arg(deb(package))
                .arg(&root),
        );
        let changelog = root.join(format!("usr/share/doc/{package}/changelog.gz"));
        let author = output_of(
            Command::new("dpkg-parsechangelog")
                .args(["-SMaintainer", "-l"])
                .arg(changelog),
        );
        let maintainer = output_of(
            Command::new("dpkg-deb")
                .arg("--field")
                .arg(deb(package))
                .arg("Maintainer"),
        );
        assert!(author == maintainer && author.ends_with(">\n"), "{author}");
    }
    let kept_on_upgrade = output_of(
        Command::new("dpkg-deb")
            .arg("--info")
            .arg(deb("flowsentry"))
            .arg("conffiles"),
    );
    let config = root.join(&kept_on_upgrade.trim()[1..]);
    output_of(
        Command::new(root.join("usr/bin/flowsentry"))
            .args(["check", "--config"])
            .arg(config),
    );

    let plugins =
        output_of(Command::new("pkg-config").args(["--variable=pluginsdir", "gstreamer-1.0"]));
    assert!(
        root.join(&plugins.trim()[1..])
            .join("libgstoclvision.so")
            .exists()
    );
    for file in [
        "lib/systemd/system/flowsentry.service",
        "usr/lib/sysusers.d/flowsentry.conf",
        "usr/share/man/man1/flowsentry.1.gz",
        "usr/share/bash-completion/completions/flowsentry",
    ] {
        assert!(root.join(file).exists(), "{file}");
    }
}

#[test]
fn the_daemon_runs_beside_the_installed_plugin() {
    let folder = Scratch::new();
    let plugins = folder.path("plugins");
    fs::create_dir(&plugins).unwrap();
    symlink(built_plugin(), plugins.join("libgstoclvision.so")).unwrap();
    footage::write_walk(&folder.path("walk.mp4"), 10);
    // The first run loads the installed plugin into the daemon; the second only knows of it.
    let [cold, warm] = [(); 2].map(|()| {
        let output = flowsentry()
            .arg("replay")
            .arg(folder.path("walk.mp4"))
            .env("GST_PLUGIN_PATH", &plugins)
            .env("GST_REGISTRY", folder.path("registry"))
            .env("GST_REGISTRY_FORK", "no")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    });
    assert!(cold.contains("track_start"));
    assert_eq!(cold, warm);
}
