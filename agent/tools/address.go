package tools

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// webGrant opens a private place to web_extract: a name or a range, on one port or all.
type webGrant struct {
	name, port string
	addresses  netip.Prefix
}

type webGrants []webGrant

func parseWebGrants(entries []string) (webGrants, error) {
	var grants webGrants
	for _, entry := range entries {
		grant, ok := parseWebGrant(entry)
		if !ok {
			return nil, fmt.Errorf("web grant %q: use a host, host:port or a range such as 10.0.0.0/8", entry)
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

func parseWebGrant(entry string) (g webGrant, ok bool) {
	host, port, splitErr := net.SplitHostPort(entry)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil {
		host = strings.Trim(entry, "[]")
		port = ""
	}

	if addr, err := netip.ParseAddr(host); err == nil {
		return webGrant{port: port, addresses: netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())}, true
	}
	if prefix, err := netip.ParsePrefix(host); err == nil {
		return webGrant{port: port, addresses: prefix}, true
	}
	name := hostName(host)
	return webGrant{port: port, name: name}, name != "" && !strings.ContainsAny(host, "/:*@ ")
}

func hostName(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// permits judges the address that a name really led to.
func (grants webGrants) permits(name string, to netip.AddrPort) bool {
	addr := to.Addr().Unmap().WithZone("")
	return public(addr) || slices.ContainsFunc(grants, func(g webGrant) bool {
		portFits := g.port == "" || g.port == strconv.Itoa(int(to.Port()))
		nameFits := g.name != "" && g.name == hostName(name)
		return portFits && (nameFits || g.addresses.Contains(addr))
	})
}

// dial checks each address just before it connects, so that neither a redirect
// nor a name that changes its answer gets past.
func (grants webGrants) dial(ctx context.Context, network, address string) (net.Conn, error) {
	name, _, _ := net.SplitHostPort(address)
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(resolved); err != nil || !grants.permits(name, to) {
			return fmt.Errorf("%w: %s is a private or loopback address, which this job does not grant", ErrRefused, name)
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, address)
}

type addressRanges struct {
	reserved      []netip.Prefix // beyond those that netip knows
	global, nat64 netip.Prefix
}

var ranges = sync.OnceValue(func() addressRanges {
	r := addressRanges{global: netip.MustParsePrefix("2000::/3"), nat64: netip.MustParsePrefix("64:ff9b::/96")}
	// 168.63.129.16 looks public, but is Azure's service for the machine itself.
	for prefix := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.0.2.0/24
		192.88.99.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
		2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		r.reserved = append(r.reserved, netip.MustParsePrefix(prefix))
	}
	return r
})

// public reports whether an address lies on the open internet.
func public(addr netip.Addr) bool {
	r := ranges()
	addr = addr.Unmap().WithZone("")
	if r.nat64.Contains(addr) { // it stands for the IPv4 address in its last four bytes
		raw := addr.As16()
		addr = netip.AddrFrom4([4]byte(raw[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || r.global.Contains(addr)) &&
		!slices.ContainsFunc(r.reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}
