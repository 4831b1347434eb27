package org.pgtandem.internal.pg.conninfo;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Parses {@code user:password@host:port,host:port/database?name=value}, the part of a URI after its scheme.
 *
 * <p>{@link java.net.URI} is not suitable: it accepts only one host, and its errors quote the text, including the
 * password.
 */
final class ConnectionUri {
    private static final String ENCODING_HINT =
            "In a user, password or database name, write @ as %40, / as %2F, " + "? as %3F, & as %26 and % as %25.";
    private static final Pattern HOST_AND_PORT = Pattern.compile("(?:\\[([^]]+)]|([^]\\[:]*))(?::([^:]*))?");
    private static final Pattern FIRST_PARAMETER = Pattern.compile("\\?(\\w+)=");

    /**
     * One query parameter, still encoded.
     *
     * @param mayBePassword whether it could be a piece of a badly encoded password
     */
    record Parameter(String name, String value, boolean mayBePassword) {}

    private ConnectionUri() {}

    static Map<ConnectionKeyword, String> parse(String text) {
        int query = queryStart(text);
        Map<ConnectionKeyword, String> values = location(text.substring(0, query));
        for (Parameter parameter : parameters(text.substring(query))) {
            String name = decode(parameter.name());
            String value = decode(parameter.value());
            if (name.equals("ssl") && value.equals("true")) {
                values.put(ConnectionKeyword.SSLMODE, "require");
            } else {
                values.put(
                        ConnectionKeyword.named(name)
                                .orElseThrow(() -> ConnectionKeyword.unknown(name, parameter.mayBePassword())),
                        value);
            }
        }
        return values;
    }

    /**
     * Returns the index of the "?" that begins the query, or the text's length. A password can contain a "?", and a
     * parameter an "@".
     */
    private static int queryStart(String text) {
        int at = text.indexOf('@');
        int slash = text.indexOf('/');
        int credentialsEnd = slash >= 0 && slash < at ? 0 : Math.max(at, 0);
        Matcher parameter = FIRST_PARAMETER.matcher(text).region(0, credentialsEnd);
        if (parameter.find() && ConnectionKeyword.named(parameter.group(1)).isPresent()) {
            return parameter.start();
        }
        int mark = text.indexOf('?', credentialsEnd);
        return mark < 0 ? text.length() : mark;
    }

    /** Parses all that precedes the query. Omitted parts stay unset, so that defaults can fill them. */
    static Map<ConnectionKeyword, String> location(String text) {
        refuseStrayAtSign(text);
        Map<ConnectionKeyword, String> values = new EnumMap<>(ConnectionKeyword.class);
        String[] authorityAndPath = text.split("/", 2);
        String authority = authorityAndPath[0];
        int at = authority.lastIndexOf('@');
        if (at >= 0) {
            String[] credentials = authority.substring(0, at).split(":", 2);
            putPart(values, ConnectionKeyword.USER, credentials[0]);
            putPart(values, ConnectionKeyword.PASSWORD, credentials.length == 2 ? credentials[1] : "");
        }
        putHosts(values, authority.substring(at + 1));
        putPart(values, ConnectionKeyword.DBNAME, authorityAndPath.length == 2 ? authorityAndPath[1] : "");
        return values;
    }

    /**
     * Refuses a URI whose password seems to contain an unencoded "/". That password would be parsed as a port and a
     * database, and messages would show it.
     */
    private static void refuseStrayAtSign(String text) {
        int slash = text.indexOf('/');
        if (slash >= 0 && text.indexOf('@', slash) >= 0 && text.lastIndexOf(':', slash) >= 0) {
            throw new InvalidSettingException("the URI has an \"@\" after a \"/\"", ENCODING_HINT);
        }
    }

    private static void putHosts(Map<ConnectionKeyword, String> values, String text) {
        List<String> hosts = new ArrayList<>();
        List<String> ports = new ArrayList<>();
        for (String item : text.split(",", -1)) {
            Matcher matcher = HOST_AND_PORT.matcher(item);
            if (!matcher.matches()) {
                throw new InvalidSettingException(
                        "a host in the URI is malformed",
                        "Write host or host:port, with an IPv6 address in brackets: [::1]:5432.");
            }
            hosts.add(matcher.group(1) != null ? matcher.group(1) : matcher.group(2));
            ports.add(matcher.group(3) != null ? matcher.group(3) : "");
        }
        putPart(values, ConnectionKeyword.HOST, String.join(",", hosts));
        putPart(values, ConnectionKeyword.PORT, String.join(",", ports));
    }

    private static void putPart(Map<ConnectionKeyword, String> values, ConnectionKeyword keyword, String encoded) {
        if (!encoded.isEmpty()) {
            values.put(keyword, decode(encoded));
        }
    }

    /** Splits a query, which is empty or begins with its "?". */
    static List<Parameter> parameters(String query) {
        List<Parameter> parameters = new ArrayList<>();
        boolean mayBePassword = query.contains("@");
        for (String item : query.substring(Math.min(1, query.length())).split("&", -1)) {
            String[] pair = item.split("=", 2);
            if (pair.length == 2) {
                parameters.add(new Parameter(pair[0], pair[1], mayBePassword));
                mayBePassword |= pair[0].toLowerCase(Locale.ROOT).endsWith("password");
            } else if (item.equals("ssl")) {
                parameters.add(new Parameter(item, "true", mayBePassword));
            } else if (!item.isEmpty()) {
                throw new InvalidSettingException("a parameter in the URI has no \"=\"", ENCODING_HINT);
            }
        }
        return parameters;
    }

    static String decode(String text) {
        byte[] encoded = text.getBytes(UTF_8);
        ByteArrayOutputStream decoded = new ByteArrayOutputStream();
        int position = 0;
        while (position < encoded.length) {
            boolean escape = encoded[position] == '%';
            decoded.write(escape ? escapedByte(encoded, position) : encoded[position]);
            position += escape ? 3 : 1;
        }
        try {
            return UTF_8.newDecoder()
                    .decode(ByteBuffer.wrap(decoded.toByteArray()))
                    .toString();
        } catch (CharacterCodingException e) {
            throw new InvalidSettingException("the percent-encoding in the URI is not UTF-8", ENCODING_HINT);
        }
    }

    private static int escapedByte(byte[] text, int percent) {
        if (percent + 2 >= text.length
                || !HexFormat.isHexDigit(text[percent + 1])
                || !HexFormat.isHexDigit(text[percent + 2])) {
            throw new InvalidSettingException(
                    "a \"%\" in the URI is not followed by two hexadecimal digits", ENCODING_HINT);
        }
        return HexFormat.fromHexDigit(text[percent + 1]) * 16 + HexFormat.fromHexDigit(text[percent + 2]);
    }
}
