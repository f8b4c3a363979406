"""Draws an office's materials."""

from sim_train.kernels import Record, jitable
from sim_train.world import scene as sc
from sim_train.world import textures as tx
from sim_train.world.chance import below, chance, uniform

# The first material of each family. A family has FAMILY members unless it says otherwise.
FAMILY = 4
FLOOR, CEILING, SKIRTING, DOOR, GLASS, BLACK, WINDOW = range(7)  # one each
WALLS, TARGET, DECOY, PRINTS, WOOD, METAL, FABRIC, TARGET_LIKE, SHELVED = range(8, 44, FAMILY)
CLOTHES = 44  # for each person: trousers, shoes, top
OBJECTS = 56  # those that may stand in for the pyramids

TARGET_HUES = (0.0, 0.37, 0.61, 0.145)  # red, green, blue, yellow
OTHER_HUES = (0.07, 0.5, 0.78, 0.87)  # orange, cyan, purple, pink


@jitable
def hsv(hue: float, saturation: float, value: float) -> int:
    colour = 0
    for channel in range(3):
        sector = (5 - 2 * channel + 6 * hue) % 6
        level = min(value, 1.0) * (1 - min(saturation, 1.0) * max(0.0, min(sector, 4 - sector, 1.0)))
        colour |= int(255 * level) << 8 * channel
    return colour


@jitable
def any_colour() -> int:
    return hsv(uniform(0, 1), uniform(0, 1), uniform(0.15, 1))


@jitable
def coat(material: Record, kind: int, hue: float, saturation: float, value: float, contrast: float) -> None:
    """One colour, patterned in shades of itself."""
    material["colours"][0] = hsv(hue, saturation, value)
    for shade in (1, 2):
        material["colours"][shade] = hsv(
            hue + contrast * uniform(-0.08, 0.08), saturation, value * (1 + contrast * uniform(-0.9, 0.4))
        )
    material["texture"] = kind * tx.VARIANTS + below(tx.VARIANTS)
    material["repeat_m"] = uniform(0.4, 2.0)
    material["surface"], material["glows"] = sc.MATT, 0


@jitable
def motley(material: Record, kind: int) -> None:
    """Three unrelated colours."""
    coat(material, kind, 0.0, uniform(0, 0.1), uniform(0.6, 1), 0.0)
    for shade in range(below(2), 3):
        material["colours"][shade] = any_colour()
    material["repeat_m"] = uniform(0.3, 1.0)


@jitable
def building_coat(material: Record, plain_share: float, darkest: float) -> None:
    """Mostly the muted shades of real buildings, and now and then anything at all."""
    if chance(0.06):
        motley(material, 1 + below(tx.PRINT))
        return
    kind = tx.PLAIN if chance(plain_share) else 1 + below(tx.STRIPES)
    hue = uniform(0.04, 0.16) if chance(0.5) else uniform(0, 1)
    coat(material, kind, hue, 0.8 * uniform(0, 1) ** 3, 1 - (1 - darkest) * uniform(0, 1) ** 1.5, uniform(0.1, 0.8))


@jitable
def target_coat(material: Record, kind: int, face: int) -> None:
    spread = 0.06 if face == 1 else 0.022  # greens differ more than reds, blues and yellows do
    hue = TARGET_HUES[face] + uniform(-spread, spread)
    saturation, value = uniform(0.65, 1), uniform(0.8 if face == 3 else 0.5, 1)
    coat(material, kind, hue, saturation, value, 0.2)
    material["colours"][1] = hsv(hue, saturation * uniform(0.6, 1), value * uniform(0.85, 1.3))  # gloss


@jitable
def paint_pyramids(materials: Record) -> None:
    tape, first, stride, swap = hsv(0.1, uniform(0, 0.5), uniform(0.2, 1)), below(4), 1 + 2 * below(2), below(3)
    style = below(4)
    for face in range(4):
        target, decoy = materials[TARGET + face], materials[DECOY + face]
        place = (first + stride * face) % 4
        target_coat(target, tx.SEAMS, place if place == 3 else (place + swap) % 3)
        target["colours"][2] = tape
        if style == 0:
            coat(decoy, tx.SEAMS, OTHER_HUES[below(4)] + uniform(-0.01, 0.01), uniform(0.5, 1), uniform(0.5, 1), 0.1)
        elif style == 1:
            coat(decoy, below(tx.STRIPES), uniform(0, 1), uniform(0, 0.25), uniform(0.1, 1), 0.7)
        elif style == 2:
            coat(decoy, tx.GRAIN, uniform(0.06, 0.1), uniform(0.3, 0.6), uniform(0.3, 0.8), 0.4)  # bare cardboard
        else:
            motley(decoy, tx.STRIPES)
            decoy["colours"][0] = decoy["colours"][2] = hsv(0.0, 0.0, 0.1 + 0.8 * below(2))
        target["surface"], decoy["surface"] = sc.TARGET, sc.DECOY


@jitable
def paint(scene: sc.Scenes, rules: Record) -> None:
    materials = scene.materials
    building_coat(materials[FLOOR], 0.15, 0.2)
    glossy = chance(rules["glossy_share"])
    scene.info[0]["gloss"] = uniform(0.1, 0.4) if glossy else 0.0
    materials[FLOOR]["surface"] = sc.GLOSSY_FLOOR if glossy else sc.FLOOR
    coat(materials[CEILING], tx.PANELS if chance(0.6) else tx.TILES, uniform(0, 1), uniform(0, 0.15), 0.6, 0.4)
    materials[CEILING]["colours"][2], materials[CEILING]["repeat_m"] = 0xFFFFFF, 2.4
    building_coat(materials[SKIRTING], 1.0, 0.1)
    coat(materials[DOOR], below(3), uniform(0, 1), uniform(0, 0.6), uniform(0.3, 1), 0.3)
    coat(materials[GLASS], tx.PLAIN, 0.5, 0.2, 0.9, 0.3)
    coat(materials[BLACK], tx.PLAIN, 0.0, 0.0, uniform(0.02, 0.08), 0.3)
    coat(materials[WINDOW], tx.STRIPES if chance(0.5) else tx.MOTTLED, 0.58, uniform(0, 0.3), 1.0, 0.3)
    materials[GLASS]["surface"], materials[BLACK]["surface"] = sc.GLASS, sc.BLACK
    materials[CEILING]["glows"] = materials[WINDOW]["glows"] = 1
    for member in range(FAMILY):
        building_coat(materials[WALLS + member], 0.6, 0.35)
        if member > 0 and chance(0.5):
            materials[WALLS + member] = materials[WALLS]
        motley(materials[PRINTS + member], tx.PRINT)
        motley(materials[SHELVED + member], tx.BOOKS)
        coat(materials[WOOD + member], tx.GRAIN, uniform(0.04, 0.12), uniform(0, 0.65), uniform(0.25, 1), 0.4)
        coat(materials[METAL + member], tx.PLAIN, uniform(0, 1), uniform(0, 0.12), uniform(0.08, 0.95), 0.2)
        coat(materials[FABRIC + member], below(2), uniform(0, 1), uniform(0, 0.9), uniform(0.12, 0.9), 0.4)
        target_coat(materials[TARGET_LIKE + member], tx.PLAIN, member)
    for garment in range(3 * sc.MAX_PEOPLE):
        coat(materials[CLOTHES + garment], below(2), uniform(0, 1), uniform(0, 1), uniform(0.3, 1) ** 2, 0.4)
    paint_pyramids(materials)
