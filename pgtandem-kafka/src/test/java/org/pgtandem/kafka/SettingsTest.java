package org.pgtandem.kafka;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigValue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.kafka.sink.PgtandemSinkConnector;
import org.pgtandem.output.Plugins;

/** What is refused before anything connects. */
class SettingsTest {
    private static final String BYTES = "org.apache.kafka.connect.converters.ByteArrayConverter";
    private static final Map<String, String> CONNECTOR = Map.of(
            "name", "shops",
            "databases", "east, west",
            "database.east.source", "postgres://app:sesame@east/shop",
            "database.west.source", "postgres://app:sesame@west/shop",
            "tasks.max", "2",
            "transaction.boundary", "connector",
            "key.converter", BYTES,
            "value.converter", BYTES);

    @ParameterizedTest
    @ValueSource(
            strings = {"acks=1", "enable.idempotence=false", "retries=0", "transactional.id=mine", "topic.partitions=0"
            })
    void aClientSettingThatWouldBreakTheGuarantee(String setting) {
        String[] parts = setting.split("=", -1);
        assertThatThrownBy(() -> KafkaOutput.to("kafka://one:1/t", Map.of(parts[0], parts[1]), Plugins.named("csv")))
                .hasMessageContaining("Kafka setting " + parts[0]);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"one:1", "one/t", "app:sesame@one:1/t", "one:1/t?password=sesame", "one:1/{tabel}", "one:1/.."})
    void anAddress(String address) {
        assertThatThrownBy(() -> KafkaOutput.to("kafka://" + address, Map.of(), Plugins.named("csv")))
                .hasMessageStartingWith("invalid")
                .hasMessageNotContaining("sesame");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            tasks.max            | 1                               | Set tasks.max to 2
            transaction.boundary | poll                            | exactly.once.source.support=enabled
            value.converter      | JsonConverter                   | ByteArrayConverter
            errors.tolerance     | all                             | would leave a gap
            databases            | east,west,east                  | different names
            databases            | east                            | database.west.source is for none
            database.west.source | postgres://app:sesame@east/shop | the same source and stream
            database.west.source | postgres://app:sesame@west:x/y  | Database west
            database.west.masks  | a.b                             | no setting database.west.masks
            masks                | a.b                             | no setting masks
            Mask                 | a.b                             | no setting Mask
            maks                 | a.b                             | no setting maks
            column.mask.with.9.chars | a.b                         | no setting column.mask
            mask                 | email                           | must be table.column
            option.spreadsheet   | true                            | jsonl has no option spreadsheet
            format               | xml                             | no format named
            topic                | a b                             | invalid name for a Kafka topic
            """)
    void aConnectorsSetting(String name, String value, String complaint) {
        Map<String, String> settings = new HashMap<>(CONNECTOR);
        settings.put(name, value);
        assertThat(new PgtandemSourceConnector()
                        .validate(settings)
                        .configValues()
                        .toString())
                .contains(complaint)
                .doesNotContain("sesame");
    }

    @Test
    void aSinkRefusesMasksButNotATransformationOfThatName() {
        Map<String, String> sink = new HashMap<>(Map.of(
                "target", "dbname=any",
                "consumer.override.isolation.level", "read_committed",
                "tasks.max", "1",
                "transforms.mask.type", "any"));
        assertThat(new PgtandemSinkConnector().validate(sink).configValues())
                .flatMap(ConfigValue::errorMessages)
                .isEmpty();
        sink.put("mask", "a.b");
        assertThat(new PgtandemSinkConnector().validate(sink).configValues())
                .flatMap(ConfigValue::errorMessages)
                .singleElement()
                .asString()
                .contains("no setting mask");
    }

    @Test
    void aTaskGetsOnlyItsOwnConnectionStringUnderTheSameName() {
        PgtandemSourceConnector connector = new PgtandemSourceConnector();
        assertThat(connector.validate(CONNECTOR).configValues())
                .allMatch(value -> value.errorMessages().isEmpty());
        connector.start(CONNECTOR);
        assertThat(connector.taskConfigs(5))
                .map(task -> task.keySet().stream()
                        .filter(key -> task.get(key).contains("sesame"))
                        .toList())
                .containsExactly(List.of("database.east.source"), List.of("database.west.source"));
    }
}
