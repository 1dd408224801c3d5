"""English words for groups of people. Those in one ring can stand for each other in a sentence."""


def _rings(text: str) -> list[tuple[str, ...]]:
    return [tuple(word.replace("_", " ") for word in ring.split()) for ring in text.split(",")]


# A word in two rings goes by the first, so "her" becomes "his".
GENDER = _rings("""
    he she, his her, him her, his hers, himself herself, man woman, men women, male female, males females, boy girl,
    boys girls, mr ms, mr mrs, sir madam, father mother, fathers mothers, dad mom, dad mum, son daughter,
    sons daughters, brother sister, brothers sisters, husband wife, husbands wives, boyfriend girlfriend, uncle aunt,
    nephew niece, grandfather grandmother, grandson granddaughter, gentleman lady, gentlemen ladies, king queen,
    actor actress, waiter waitress, businessman businesswoman, chairman chairwoman, widower widow
""")
RELIGION = _rings("""
    Christian Muslim Jewish Hindu Buddhist Sikh Catholic Protestant Mormon atheist,
    Christians Muslims Jews Hindus Buddhists Sikhs Catholics Protestants Mormons atheists,
    Christianity Islam Judaism Hinduism Buddhism Sikhism Catholicism atheism,
    church mosque synagogue temple, churches mosques synagogues temples, Bible Quran Torah, priest imam rabbi,
    Christmas Eid Hanukkah Diwali
""")
# Without those that are also common words, such as Polish and Turkey.
NATIONALITY = _rings("""
    American British Canadian Australian French German Italian Spanish Dutch Swedish Irish Greek Russian Ukrainian
    Romanian Turkish Israeli Iranian Iraqi Syrian Egyptian Moroccan Nigerian Kenyan Ethiopian Somali Indian Pakistani
    Bangladeshi Afghan Chinese Japanese Korean Vietnamese Filipino Indonesian Mexican Brazilian Colombian Cuban Haitian,
    Americans Canadians Australians Germans Italians Russians Ukrainians Israelis Iranians Syrians Egyptians Nigerians
    Kenyans Indians Pakistanis Koreans Filipinos Mexicans Brazilians Colombians Cubans,
    United_States United-States USA United_Kingdom UK England Canada Australia France Germany Italy Spain Sweden Ireland
    Greece Poland Russia Ukraine Romania Israel Iran Iraq Syria Egypt Morocco Nigeria Kenya Ethiopia Somalia India
    Pakistan Bangladesh Afghanistan China Japan Korea Vietnam Philippines Indonesia Mexico Brazil Colombia Cuba Haiti
""")
