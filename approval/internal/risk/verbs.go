package risk

// Sub-commands, by what they do in nearly every tool that has them.
const (
	readVerbs = `get list ls describe show view inspect cat grep help explain head tail lookup wait read download filter simulate`
	// These read too, but the large clouds also have services and resources of these names.
	readNouns = `status logs log info search find query select version diff plan preview validate lint fmt check verify test top ps
		stats history output template render build why outdated doctor completion print count exists whoami events scan tree`
	destroyVerbs = `delete del destroy rm rmi rmr remove purge prune drop wipe erase terminate uninstall unpublish deregister unregister
		undeploy undefine revoke truncate flush flushall flushdb nuke kill teardown obliterate expunge forget yank decommission
		deprovision unsubscribe umount unmount userdel autoremove deletemany dropdb dropdatabase unprovision shred
		assassinate deluser zap unprotect unenroll`
	outwardVerbs = `publish deploy push upload send post pub tweet toot submit`
	// These count only for the tools of a family: elsewhere they are ordinary work.
	changeVerbs = `create apply update upgrade modify put set patch replace edit scale resize start stop restart reboot reload halt
		shutdown poweroff suspend resume pause unpause down disable enable mask unmask isolate reset rollback undo revert restore drain cordon taint untaint evict
		detach attach associate disassociate authorize deallocate release cancel abort close merge reopen archive rename move mv transfer
		import migrate promote failover leave expose annotate label install add grant invoke execute refresh rotate lock unlock
		unset clear empty deactivate demote retire abandon reimage rebuild redeploy comment approve rerun trigger dispose off write`
	// These throw state away or take it out of use, unless the tool only builds software.
	lossVerbs = `reset clear clean cleanup roll rollback revert undo downgrade restore overwrite reinit reinitialize empty expire invalidate
		discard abandon cancel abort disable deactivate suspend drain evict unset unlink rekey failover demote flash reflash squash rewind redo recreate replant cleanse`
	// These are ordinary words elsewhere, and count for a tool that steers a service.
	disruptVerbs = `rotate regenerate renew format trim compact compaction vacuum seek ban block mute silence pause off detach archive
		seal kick disconnect unbind unassign unenroll unpeer deauthorize down gc defrag decline reject deny stepdown
		maintenance cycle out lost fence quiesce rewrite alter unload skip activate repair`
	// With one of these as its object, a verb of change decides who may do what.
	accessNouns = `secret secrets password passwd credential credentials token tokens apikey acl acls policy policies role roles
		permission permissions owner owners access`
	accessVerbs = `set add create update edit put change grant upload import replace assign attach`
	stopVerbs   = `stop restart reboot shutdown poweroff`
	// An option counts when its name starts with one of these words, as --delete-disk does.
	destroyOptions = `delete del destroy purge wipe erase uninstall drop prune nuke kill unregister deregister revoke terminate`
)

// largeClouds have services and resources with the names in readNouns.
const largeClouds = "aws awslocal az gcloud oci ibmcloud aliyun doctl scw openstack"

// buildTools clean, reset and restore only what they can make again, or what is on the screen.
const buildTools = `make gmake cmake ninja meson just task mage go mvn mvnw gradle gradlew ant sbt lein bazel bazelisk buck2 dotnet nuget
	swift flutter dart mix rebar3 rake stack cabal dune zig deno nx turbo lerna ng hugo jekyll gatsby mkdocs latexmk hatch pre-commit
	ccache sccache dbt pod tput stty setterm tmux`

// nameTools take names of files or databases, which are often words like archive, clean or empty.
const nameTools = `tar bsdtar 7z 7za rar unrar ar cpio xz bzip2 zstd rsync scp install gcc cc clang g++ rustc javac tsc
	sqlite duckdb psql mysql pg_dump mysqldump createdb virtualenv venv`

// plainTools take text or file names as operands, never sub-commands.
const plainTools = `cat tac nl head tail less more grep egrep fgrep zgrep zcat rg ag ack sed cut paste tr sort uniq comm join diff cmp wc
	ls tree du df stat file touch mkdir cp mv ln tee test [ which whereis type man info help tldr apropos whatis locate basename dirname
	realpath readlink jq yq column fold rev seq yes expr sleep true false md5sum sha1sum sha256sum base64 od xxd strings split gzip gunzip
	zip unzip ps pgrep pidof pstree lsof id groups getent whoami uname compgen complete bind shopt hash export local return exit curl wget
	dig host ping csvcut csvgrep csvstat csvsort pandoc gofmt rustfmt ruff black mypy pylint flake8 eslint prettier jest mocha tox nox figlet say
	notify-send bat batcat code logger convert magick ffmpeg`

// families lists the tools whose changing verbs fall under one rule.
func families() []table {
	return []table{
		{containerChange, `docker docker-compose podman podman-compose nerdctl crictl ctr buildah skopeo crane finch colima limactl lxc incus
			machinectl kubectl oc k3s k3d k0s kind minikube microk8s kubeadm helm helmfile argocd argo flux istioctl
			linkerd velero skaffold tilt kn tkn nomad talosctl runc crun distrobox toolbox docker-machine kubecolor cilium calicoctl`},
		{cloudChange, `aws az gcloud gsutil bq doctl hcloud linode-cli vultr-cli scw oci ibmcloud aliyun openstack nova exo civo eksctl kops
			terraform tofu terragrunt pulumi cdk cdktf sam serverless sls amplify eb copilot azd heroku fly flyctl vercel netlify wrangler
			firebase supabase railway render cf dokku vagrant virsh vboxmanage multipass qm pct govc xe prlctl vmrun s3cmd s5cmd mc b2
			vault consul etcdctl pscale neonctl atlas databricks stripe twilio cli53 flarectl awslocal kcadm.sh`},
		{serviceControl, `systemctl service rc-service rc-update invoke-rc.d update-rc.d initctl launchctl supervisorctl sv s6-svc runsvctl svcadm
			pm2 forever monit rcctl dinitctl apachectl apache2ctl caddy pg_ctl pg_ctlcluster loginctl fail2ban-client asterisk postfix`},
		{diskAdmin, `zfs zpool btrfs lvm cryptsetup dmsetup diskutil hdiutil udisksctl snapper stratis bcachefs gpart ceph rbd gluster`},
		{destructiveQuery, `mysqladmin mariadb-admin rabbitmqctl rabbitmqadmin rabbitmq-queues rabbitmq-streams nodetool`},
		{publish, `gh glab hub tea jira`},
		{packageRemove, `apt apt-get aptitude nala dnf dnf5 yum microdnf zypper apk pkg opkg port brew snap flatpak pip pipx uv poetry pdm pipenv
			conda mamba micromamba npm pnpm yarn bun gem bundle cargo rustup composer luarocks opam nix guix choco scoop winget asdf mise
			nvm pyenv rbenv sdk eopkg swupd rpm-ostree pamac tlmgr`},
	}
}
