package org.pgtandem.internal.schema;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Keeps up to date the types by which a routine, an operator or a cast is named, while those types are renamed. */
final class Signatures {
    private static final Pattern QUALIFIED_NAME = Pattern.compile(PrintedNames.PATTERN + "\\." + PrintedNames.PATTERN);

    private Signatures() {}

    /**
     * Returns an object with the signature that it has after renames.
     *
     * @param before the model before the renames, which has the object
     * @param renamed gives each object of that model as it is after them
     */
    static SchemaObject update(SchemaObject object, SchemaModel before, Function<ObjectId, SchemaObject> renamed) {
        if (object.kind() != Kind.ROUTINE && object.kind() != Kind.OTHER) {
            return object;
        }
        SchemaObject old = before.get(object.id());
        Map<List<String>, SchemaObject> types = new HashMap<>();
        old.dependencies().stream()
                .flatMap(id -> before.find(id).stream())
                .filter(used -> used.kind().isType() || used.id().isRelation())
                .forEach(type -> types.put(List.of(type.schema(), type.name()), renamed.apply(type.id())));
        if (object.kind() == Kind.ROUTINE) {
            return object.with(Property.ARGUMENTS, new Property(replace(old.text(Property.ARGUMENTS), types), ""));
        }
        Place place = Place.of(object);
        return new Place(place.schema(), place.name(), replace(Place.of(old).rest(), types)).put(object);
    }

    private static String replace(String signature, Map<List<String>, SchemaObject> types) {
        return QUALIFIED_NAME.matcher(signature).replaceAll(found -> {
            SchemaObject type =
                    types.get(List.of(PrintedNames.parse(found.group(1)), PrintedNames.parse(found.group(2))));
            return Matcher.quoteReplacement(
                    type == null
                            ? found.group()
                            : PrintedNames.print(type.schema()) + "." + PrintedNames.print(type.name()));
        });
    }
}
