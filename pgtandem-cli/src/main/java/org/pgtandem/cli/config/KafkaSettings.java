package org.pgtandem.cli.config;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Collectors;
import org.pgtandem.kafka.KafkaOutput;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.OutputPlugin;

/**
 * Reads the settings of {@code stream --to kafka://}. No error message quotes a setting, because it might be a secret.
 */
final class KafkaSettings {
    /**
     * UTF-8's byte order mark, decoded as ISO 8859-1. If not removed, it would become part of the first setting's name.
     */
    private static final String BYTE_ORDER_MARK = "\u00EF\u00BB\u00BF";

    private final Settings settings;

    KafkaSettings(Settings settings) {
        this.settings = settings;
    }

    static boolean isAddress(Value to) {
        return to.text().toLowerCase(Locale.ROOT).startsWith("kafka://");
    }

    OutputPlugin wrapForKafka(OutputPlugin format) {
        Optional<Value> address = settings.value(Setting.TO).filter(KafkaSettings::isAddress);
        if (address.isEmpty()) {
            refuseIfSet(" needs --to kafka://HOST:PORT/TOPIC", Setting.KAFKA_CONFIG, Setting.KAFKA_OPTION);
            return format;
        }
        refuseIfSet(" is for a folder, not for Kafka", Setting.ROTATE_SIZE, Setting.ROTATE_AGE);
        if (settings.value(Setting.TEMPORARY).map(Value::asBoolean).orElse(false)) {
            throw PgtandemException.refused(
                    "a temporary stream cannot write to Kafka",
                    "A topic must hold every change, and a temporary stream cannot be resumed.",
                    "Leave out --temporary.");
        }
        return KafkaOutput.to(address.get().text(), clientSettings(), format);
    }

    private Map<String, String> clientSettings() {
        Map<String, String> all = new HashMap<>();
        settings.value(Setting.KAFKA_CONFIG).ifPresent(file -> all.putAll(read(file)));
        settings.value(Setting.KAFKA_OPTION).ifPresent(options -> {
            for (String option : options.texts()) {
                String[] parts = option.split("=", 2);
                if (parts.length < 2) {
                    throw PgtandemException.refused(options.origin() + " must be NAME=VALUE", null, null);
                }
                all.put(parts[0].strip(), parts[1]);
            }
        });
        return all;
    }

    /**
     * Reads a properties file as ISO 8859-1. Kafka's own tools do the same, so one file gives them and pgtandem the
     * same password.
     */
    private static Map<String, String> read(Value file) {
        Properties properties = new Properties();
        try {
            String text = Files.readString(file.asPath(), ISO_8859_1);
            if (text.contains("\0")) {
                throw PgtandemException.refused(
                        "could not read \"" + file.asPath() + "\", the file of " + file.origin(),
                        "It has zero bytes, as UTF-16 and binary files do.",
                        "Save it as ASCII, with any other character as \\uXXXX.");
            }
            properties.load(new StringReader(text.replaceFirst("^" + BYTE_ORDER_MARK, "")));
        } catch (IOException | IllegalArgumentException failure) {
            throw PgtandemException.refused(
                    "could not read the file of " + file.origin(),
                    failure.toString(),
                    "It must be a Java properties file.");
        }
        return properties.stringPropertyNames().stream()
                .collect(Collectors.toMap(name -> name, properties::getProperty));
    }

    private void refuseIfSet(String complaint, Setting... misplaced) {
        for (Setting setting : misplaced) {
            settings.value(setting).ifPresent(value -> {
                throw PgtandemException.refused(value.origin() + complaint, null, null);
            });
        }
    }
}
