package org.pgtandem.internal.pg.conninfo;

import java.io.File;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * One entry in the list of servers to try.
 *
 * @param name a host name, an IP address or a socket's directory; empty for the default
 * @param address the {@code hostaddr} to connect to instead of resolving the name, or empty
 */
public record Host(String name, String address, int port) {
    private static final int DEFAULT_PORT = 5432;

    /** The usual default socket directories. libpq has one of them compiled in, depending on the distribution. */
    private static final List<String> SOCKET_DIRECTORIES = List.of("/var/run/postgresql", "/run/postgresql", "/tmp");

    public Host {
        if (name.startsWith("@")) {
            throw new InvalidSettingException(
                    "Java cannot reach a socket in the abstract namespace",
                    "Set host to a socket's directory or to a host name.");
        }
        if (!name.startsWith("/") && !name.matches("[\\p{L}\\p{N}_.-]*") && !isNumeric(name)) {
            throw new InvalidSettingException(
                    "the value of host is not valid",
                    "Use a host name, an IP address or the absolute path of a socket's directory. Give the port separately.");
        }
        if (!address.isEmpty() && !isNumeric(address)) {
            throw new InvalidSettingException(
                    "the value of hostaddr is not an IP address", "Give a host's name as host.");
        }
    }

    /** Pairs up the comma-separated values of host, hostaddr and port. */
    public static List<Host> listOf(ConnectionSettings settings) {
        List<String> names = items(settings, ConnectionKeyword.HOST);
        List<String> addresses = items(settings, ConnectionKeyword.HOSTADDR);
        List<String> ports = items(settings, ConnectionKeyword.PORT);
        int count = Math.max(1, Math.max(names.size(), addresses.size()));
        if (!names.isEmpty() && !addresses.isEmpty() && names.size() != addresses.size()) {
            throw new InvalidSettingException(
                    "host has %d entries and hostaddr has %d".formatted(names.size(), addresses.size()),
                    "Give one address for each host.");
        }
        if (ports.size() > 1 && ports.size() != count) {
            throw new InvalidSettingException(
                    "port has %d entries and host has %d".formatted(ports.size(), count),
                    "Give one port, or one for each host.");
        }
        return IntStream.range(0, count)
                .mapToObj(index -> new Host(item(names, index), item(addresses, index), parsePort(item(ports, index))))
                .toList();
    }

    private static List<String> items(ConnectionSettings settings, ConnectionKeyword keyword) {
        return settings.get(keyword).map(text -> List.of(text.split(",", -1))).orElse(List.of());
    }

    private static String item(List<String> items, int index) {
        return items.isEmpty()
                ? ""
                : items.get(Math.min(index, items.size() - 1)).strip();
    }

    private static int parsePort(String text) {
        int port = text.isEmpty() ? DEFAULT_PORT : text.matches("[0-9]{1,5}") ? Integer.parseInt(text) : 0;
        if (port < 1 || port > 65535) {
            throw new InvalidSettingException(
                    "the port is not a number from 1 to 65535",
                    "Correct it. A URI has the form postgresql://user:password@host:port/database.");
        }
        return port;
    }

    private static boolean isNumeric(String text) {
        return text.matches("[0-9]{1,3}(\\.[0-9]{1,3}){3}|(\\p{XDigit}*:){2}[\\p{XDigit}:.]*(%[\\w.-]+)?");
    }

    /**
     * Returns the name, or its default. The default is the directory that has the socket now, so it can change between
     * calls.
     */
    public String effectiveName() {
        if (!name.isEmpty() || !address.isEmpty()) {
            return name.isEmpty() ? address : name;
        }
        if (File.separatorChar == '\\') {
            return "localhost";
        }
        return SOCKET_DIRECTORIES.stream()
                .filter(directory -> Files.exists(socketIn(directory)))
                .findFirst()
                .orElse(SOCKET_DIRECTORIES.get(0));
    }

    public boolean isUnixSocket() {
        return address.isEmpty() && effectiveName().startsWith("/");
    }

    /** Returns the names that match this host in the first field of a password file. */
    List<String> passwordFileNames() {
        String effective = effectiveName();
        return SOCKET_DIRECTORIES.contains(effective) ? List.of(effective, "localhost") : List.of(effective);
    }

    /** Returns every address to try, in order. */
    public List<SocketAddress> resolve() throws UnknownHostException {
        if (isUnixSocket()) {
            return List.of(UnixDomainSocketAddress.of(socketIn(effectiveName())));
        }
        return Arrays.stream(InetAddress.getAllByName(address.isEmpty() ? effectiveName() : address))
                .<SocketAddress>map(found -> new InetSocketAddress(found, port))
                .toList();
    }

    private Path socketIn(String directory) {
        return Path.of(directory, ".s.PGSQL." + port);
    }

    @Override
    public String toString() {
        String effective = effectiveName();
        return (isNumeric(effective) && effective.contains(":") ? "[" + effective + "]" : effective) + ":" + port;
    }
}
