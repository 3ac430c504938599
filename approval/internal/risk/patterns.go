package risk

// table is a rule with the lines that trip it.
type table struct{ rule, lines string }

// patternTables lists the calls that no verb gives away. A line is "tools: terms",
// and matches when all its terms do; with no terms, any call of the tool matches.
// A term has alternatives between bars, and * in one stands for anything:
//
//	-f|--force   an option
//	word         a sub-command, after those of the terms before it
//	^word $word  the first operand; the last one
//	=word        the very first argument
//	~word        any argument
//	+            there is an operand
//	!term        the term does not hold
//
// "git push" is the tool git-push. Tools that need more than this have code of their own.
func patternTables() []table {
	return []table{
		{wipeDisk, `
			mkfs mke2fs mkswap mkdosfs mkntfs mkexfatfs newfs newfs_apfs newfs_hfs blkdiscard shred wipe scrub nwipe: ~/dev/*
			wipefs: -a|-o|--all|--offset !-n|--no-act ~/dev/*
			sgdisk: -Z|-z|-o|--zap|--zap-all|--clear
			cryptsetup: luksformat|lukserase|erase
			diskutil: erasedisk|erasevolume|zerodisk|randomdisk|secureerase|partitiondisk|reformat
			nvme: format|sanitize
			hdparm: --security-erase*
			badblocks: -w`},
		{killAll, `killall5:`},
		{shutdown, `
			shutdown: !-c|-k|--show
			reboot halt poweroff kexec:
			init telinit: ^0|6
			systemctl loginctl launchctl: poweroff|reboot|halt|kexec|soft-reboot
			systemctl: start|isolate poweroff.target|reboot.target|halt.target`},
		{destroyContent, `
			shred srm wipe scrub sfill bleachbit trash-empty tmpreaper tmpwatch:
			truncate: !~+*
			dd dcfldd dc3dd: ~of=* !~of=/dev/null|of=/dev/stdout`},
		{bulkDelete, `
			rsync: --delete*|--del|--remove-source-files !-n
			fdupes jdupes: -d|--delete`},
		{diskAdmin, `
			mkfs mke2fs mkswap mkdosfs mkntfs mkexfatfs newfs blkdiscard nwipe cfdisk cgdisk gparted growpart partprobe kpartx fstrim ddrescue:
			umount swapoff resize2fs xfs_growfs xfs_repair ntfsfix ntfsresize fatresize e2image debugfs fsfreeze sshfs mknod:
			pvcreate pvremove pvmove pvresize pvchange vgcreate vgremove vgreduce vgextend vgchange vgrename vgmerge vgsplit vgcfgrestore:
			lvcreate lvremove lvreduce lvresize lvextend lvchange lvrename lvconvert:
			mount: + !-l|-t
			mount: ~/*|*/*
			mount: -a|-o|-L|-U|--all
			swapon: !-s|--show|--summary +
			swapon: -a|--all
			fusermount fusermount3 systemd-mount: -u|-z|--umount
			dd dcfldd dc3dd: ~if=/dev/* !~if=/dev/zero|if=/dev/urandom|if=/dev/random|if=/dev/null|if=/dev/stdin
			fdisk gdisk sfdisk: !-l|-d|-s|-J|-F|-V|--list|--dump|--json|--list-free|--verify
			sgdisk: -d|-n|-t|-c|-g|-e|-l|-R|-G|-m|-r|-s|--delete|--new|--typecode|--load-backup|--replicate|--mbrtogpt
			parted: !-l|--list !~print
			parted: ~rm|mklabel|mktable|mkpart|resizepart|set|name
			wipefs: -a|-o|--all|--offset !-n
			fsck e2fsck dosfsck: !-n|-N
			tune2fs: !-l
			losetup: -d|-D|-P|--detach|--detach-all
			losetup: ~/dev/* !-l|-a|-j
			mdadm: !-D|-E|-Q|--detail|--examine|--query
			hdparm: !-I|-i|-t|-T|-C|-g
			cryptsetup: !luksdump|luksuuid luks*|open|reencrypt
			zpool: export|offline|labelclear|split
			zfs: receive|recv|unmount
			diskutil: unmount*|eject|delete*|resize*
			udisksctl: mount|unmount|power-off`},
		{bulkPermissions, `
			chown chgrp chattr setfacl setcap chcon chflags takeown icacls:`},
		{userAdmin, `
			useradd userdel usermod adduser deluser groupadd groupdel groupmod addgroup delgroup chpasswd gpasswd newusers vipw vigr chfn smbpasswd:
			chsh: !-l|--list-shells
			htpasswd: -D
			passwd: !-S|--status
			chage: !-l|--list
			visudo: !-c|--check
			dscl: -create|-delete|-passwd|-append
			sysadminctl pw:`},
		{killProcess, `
			pkill killall: !-0|-l|--list
			skill xkill taskkill fkill kill-port slay renice tcpkill ipcrm:
			fuser: -k|--kill
			screen: -X ~quit|kill
			ss: -K|--kill
			tmux: kill-*`},
		{serviceControl, `
			systemctl: daemon-re*|try-*|reload-or-*|reenable|preset*|link|hibernate|hybrid-sleep|rescue|emergency|default|freeze|clean|condrestart
			service rc-service invoke-rc.d: force-*|condrestart|zap
			service: --full-restart
			launchctl: load|unload|bootout|bootstrap|kickstart
			chkconfig: on|off|reset
			chkconfig: --add|--del
			sv: up|once|term|exit|hup
			brew: services start|stop|restart|run|kill
			snap: start|stop|restart|disable
			nginx: -s
			apachectl apache2ctl httpd: graceful*|stop|restart
			init telinit: +
			a2dissite a2ensite a2dismod a2enmod pm-suspend pm-hibernate rtcwake:`},
		{systemConfig, `
			iptables ip6tables ebtables arptables: -A|-D|-I|-R|-F|-X|-P|-N|-Z|--append|--delete|--insert|--replace|--flush|--delete-chain|--policy
			iptables-restore ip6tables-restore insmod rmmod setenforce setsebool ifdown ifup grub-install update-grub grub2-install lilo flashrom aa-disable aa-teardown:
			nft: add|delete|flush|insert|replace|create|destroy
			nft: -f|--file
			ufw: + !status|show|version|list|info
			firewall-cmd: --add*|--remove*|--set*|--reload|--complete-reload|--panic-on|--change*|--delete*|--new*
			pfctl: -d|-e|-f|-F
			ip tc bridge route: add|del|delete|set|flush|change|replace
			ifconfig: ~up|down|netmask|hw|mtu|promisc|add|del|destroy
			nmcli: up|down|off|on|delete|modify|add|disconnect|connect
			wg-quick netplan tailscale: up|down|apply|logout
			rfkill: block
			conntrack ipset ipvsadm: -F|-D|-X|-C
			nsupdate:
			sysctl: -w|-p|--write|--load|--system
			sysctl: ~*=*
			modprobe: + !-n|-c|-D|--show*
			hostnamectl timedatectl localectl: set-*
			hostname: + !-I|-i|-f|-s|-d|-A|-a
			date: --set
			date: ~-s
			hwclock: -w|-s|--set|--systohc|--hctosys
			efibootmgr: -B|-c|-o|-n|-A|--delete-bootnum|--create
			update-alternatives: --install|--remove|--remove-all|--set|--config
			auditctl: -D|-e
			csrutil spctl: ~disable|--master-disable
			defaults: write|delete
			reg: add|delete|import`},
		{destructiveQuery, `
			dropdb dropuser pg_resetwal pg_dropcluster:
			pg_restore: -c|--clean
			mongorestore mongoimport: --drop
			mysqlimport: -d|--delete
			redis-cli valkey-cli keydb-cli: del|unlink|getdel|hdel|xdel|srem|lrem|zrem*|ltrim|xtrim|swapdb|flush*|shutdown|replicaof|slaveof
			redis-cli valkey-cli keydb-cli: config set
			manage.py django-admin django: ^flush|reset_db
			manage.py django-admin django: ^migrate $zero
			rails rake artisan: db:drop*|db:reset|db:purge|db:rollback|db:schema:load|db:wipe|db:truncate_all|migrate:fresh|migrate:reset|migrate:refresh|migrate:rollback
			prisma: reset
			prisma: --force-reset|--accept-data-loss
			alembic: downgrade
			flyway: clean|undo
			liquibase: dropall|rollback*
			dbmate goose migrate sqlx diesel: down|reset|redo
			wp: db reset|clean
			redis-cli valkey-cli keydb-cli: debug segfault|sleep|reload|restart
			bq: --replace`},
		{destructiveVerb, `
			qdel lprm postsuper:
			postqueue: -f
			exim exim4: ~-Mrm
			lpadmin: -x
			hdfs hadoop: ~-rm|-rmr|-expunge|-format
			kafka-consumer-groups kafka-consumer-groups.sh: --reset-offsets --execute`},
		{gitForcePush, `
			git-push: -f|-d|--force*|--delete|--mirror|--prune !-n
			git-push: ~+*|:* !-n`},
		{gitRewrite, `
			git-filter-branch git-obliterate git-delete-branch git-delete-tag git-delete-merged-branches git-delete-squashed-branches git-delete-submodule git-undo git-reauthor bfg:
			git-filter-repo: !--analyze
			git-rebase: !--abort|--continue|--quit|--show-current-patch
			git-commit: --amend
			git-branch: -D|-M|-C|-f|--force
			git-checkout: -B
			git-switch: -C|--force-create
			git-update-ref: ^HEAD|refs/heads/*
			git-tag: -d|-f|--delete|--force
			git-stash: ^drop|clear
			git-reflog: ^expire|delete|drop
			git-update-ref git-symbolic-ref git-replace: -d|--delete
			git-gc: --prune=now|--prune=all
			git-prune: !-n
			git-remote: ^remove|rm|set-url
			git-notes git-lfs: ^prune|remove
			git-lfs: migrate import|export
			hg: strip|rollback|histedit`},
		{gitDiscard, `
			git-reset: --hard|--merge
			git-clean: !-n|--dry-run
			git-checkout git-switch: -f|--force|--discard-changes
			git-checkout-index: -f|--force
			git-read-tree: --reset -u
			git-rm: -f|-r|--force !--cached|-n
			git-worktree git-submodule: ^remove|deinit|update -f|--force
			git-clear git-clear-soft git-reset-file:
			hg: ^update|up|revert -C|-a|--clean|--all
			hg svn: ^revert`},
		{containerChange, `
			docker podman nerdctl: --privileged|--pid=host|--cap-add*
			docker podman nerdctl: run|create ~/:*|*docker.sock*
			docker podman: system reset
			crictl: rmp|stopp
			kubectl oc: cp|run|debug
			lxc-destroy lxc-stop:`},
		{cloudChange, `
			pulumi vagrant azd railway: ^up|provision
			terraform tofu terragrunt: force-unlock
			aws: run-instances|run-task|change-*|register-*|schedule-key-deletion
			aws gsutil s3cmd s5cmd mc: mb|rb
			aws s3cmd s5cmd: sync --delete*
			doctl: !ls|list|get|g * d
			qm pct: ^des*|shu*|sto|reb*
			gsutil: acl|defacl|iam ch
			vault: write|seal
			vboxmanage: unregistervm|controlvm|modifyvm|closemedium`},
		{packageRemove, `
			dpkg: -r|-P|--remove|--purge
			rpm: -e|--erase !-q
			pacman yay paru pikaur: -R|--remove
			emerge: -C|-c|--unmerge|--depclean
			nix-env: -e|--uninstall
			npm pnpm: ^un|r|unlink
			apt apt-get: autopurge
			xbps-remove pkg_delete removepkg urpme nix-collect-garbage:`},
		{packageChange, `
			apt apt-get aptitude nala dnf dnf5 yum microdnf zypper apk pkg opkg snap: install|reinstall|add|upgrade|*-upgrade|downgrade|distro-sync|dup
			dpkg: -i|--install
			rpm: -i|-U|--install|--upgrade !-q|--query
			pacman yay paru: -S|-U|--sync|--upgrade !-s|-i|-l|-g|-p|--search|--info
			add-apt-repository do-release-upgrade:`},
		{credentialFile, `
			gh: auth token
			gcloud: auth print-*
			aws: get-secret-value|export-credentials
			gpg: --export-secret*|--delete-secret*
			security: find-*|dump-keychain|export
			secret-tool: lookup|search
			ssh-add: -D|-d|-e|-x
			ssh-keygen: -R
			ssh-agent: -k`},
		{persistence, `
			crontab: !-l|-T
			at: !-l|-c
			batch atrm ssh-copy-id schtasks:
			git-config: --global|--system + !-l|--list|--get* ~*pager|*editor|*hooksPath|*hookspath|alias.*|credential.*|*sshCommand|*sslVerify|*insteadOf
			git-config: ~core.hooksPath|core.hookspath|core.fsmonitor|core.sshCommand !--get* !$core.*`},
		{eraseTraces, `
			journalctl: --vacuum*
			history: -c|-d
			dmesg: -C|-c|--clear|--read-clear`},
		{nightjarFiles, `
			nightjar: + !version|help|validate|next|runs|show|jobs|logs|findings|report|list|check|rules|preview|status|completion`},
		{sendMail, `
			mail mailx s-nail nail mutt neomutt: +
			sendmail msmtp ssmtp esmtp swaks sendemail mailsend smtp-cli mpack wall write apprise slackcat telegram-send git-send-email git-imap-send:`},
		{remoteCopy, `
			sftp ftp lftp tftp ncftp ncftpput smbclient unison croc wormhole:
			rclone: copy*|sync|bisync|move*|rcat|delete*|purge|rmdir*|cleanup|dedupe
			aws gsutil gcloud s3cmd s5cmd: cp|sync|rsync $s3://*|gs://*
			azcopy: copy|sync
			mc: cp|mirror
			gcloud: scp`},
		{remoteShell, `
			ansible ansible-playbook: + !-C|--check|--syntax-check|--list*
			pssh parallel-ssh pdsh clush salt fab cap:
			gcloud vagrant fly flyctl: ssh`},
		{rawSocket, `
			ngrok chisel frpc bore sshuttle:
			cloudflared: tunnel
			openssl: ^s_server`},
		{publish, `
			git-push: !-n
			git-svn: dcommit
			git-lfs git-subtree: push
			svn cvs: commit|ci|import
			gh glab: api -f|-F|--field|--raw-field|--input
			gh glab: api ~*POST|*PUT|*PATCH|*DELETE
			gh: ^workflow run
			gh: ^pr|repo review|ready|fork|sync
			npm: deprecate
			npm pnpm yarn: dist-tag add|set
			vercel: --prod
			mvn gradle gradlew: release:*|publish*
			goreleaser: release !--snapshot
			semantic-release surge dput gh-pages:`},
	}
}
